import csv
import html
import json
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ppiscale
from ppiscale.data.graph import Graph
from ppiscale.data.synthetic import LAYERS
from ppiscale.features.fans import strongest_fans
from ppiscale.scoring.trained import Trained
from ppiscale.screening import report
from tests.browser import open_page
from tests.runs import QUICK, small

ODD = {"SYN0000": "=1+1", "SYN0001": '</script><img src=x onerror="document.title=1">&amp;', "SYN0002": "007"}
ODD_LAYERS = {LAYERS[0]: "<b>cd4, naive", LAYERS[1]: "rank", LAYERS[2]: "Score"}
# Types into the page, clicks its second row and then the third partner in its drawing, and notes what each shows.
USER = """<body><script>
function use({ contentWindow: { document: page, Event } }) {
  const texts = (selector) => [...page.querySelectorAll(selector)].map((each) => each.textContent);
  const seen = () => ({
    rows: [...page.querySelectorAll("#rows tr")].map((row) => [...row.cells].map((cell) => cell.textContent)),
    layers: [...page.querySelectorAll("#layers tr")].map((row) => [...row.cells].map((cell) => cell.textContent)),
    drawn: texts("#neighbourhood title"), through: texts("#paths title"), images: page.images.length,
    spokes: [...page.querySelectorAll(".spoke")]
      .map((each) => ["stroke", "stroke-dasharray"].map((name) => each.getAttribute(name))),
    ...Object.fromEntries(["pair", "path-count", "count"].map((id) => [id, page.getElementById(id).textContent])),
  });
  const steps = [
    () => {},
    () => Object.assign(page.getElementById("search"), { value: TYPED }).dispatchEvent(new Event("input")),
    () => page.querySelectorAll("#rows tr")[1].click(),
    () => page.querySelectorAll(".partner")[2].dispatchEvent(new Event("click")),
    () => page.getElementById("only-new").click(),
  ];
  const textContent = JSON.stringify(steps.map((step) => (step(), seen())));
  document.body.append(Object.assign(document.createElement("pre"), { textContent }));
}
</script><iframe src="hits.report.html" onload="use(this)"></iframe>"""


def as_a_user(folder, typed):
    (folder / "user.html").write_text(USER.replace("TYPED", json.dumps(typed).replace("<", "\\u003c")))
    document = open_page(folder / "user.html", folder, "--allow-file-access-from-files")
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", document)[1]))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """The folder and the table of a screen whose ids and layers have awkward names."""
    folder = tmp_path_factory.mktemp("odd")
    ppiscale.train(small()[0].replace(ODD | ODD_LAYERS), out=folder / "model", model="jaccard", set=QUICK)
    out = [folder / f"hits.{suffix}" for suffix in ("tsv", "parquet", "graphml", "sif")]
    return folder, ppiscale.screen(folder / "model", top=8, out=out).to_pandas()


def test_tables_hold_the_rows_and_no_formula(odd):
    folder, table = odd
    assert list(table)[-4:] == ["rank_", "known", "known_layers", "held_out"]
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "hits.parquet"), table)
    written = pd.read_csv(folder / "hits.tsv", sep="\t", keep_default_na=False)
    pd.testing.assert_frame_equal(written, table.replace("=1+1", "'=1+1"), check_dtype=False)


def test_networks_hold_each_pair_once(odd):
    folder, table = odd
    pairs = table[~table[["source", "target"]].apply(frozenset, axis=1).duplicated()]
    assert len(pairs) < len(table)
    graph = nx.read_graphml(folder / "hits.graphml")
    assert type(graph) is nx.Graph, "an edge stands twice"
    assert graph.number_of_edges() == len(pairs)
    assert all(graph.nodes[name] == {"query": True} for name in ODD.values())
    for row in pairs.rename(columns={"Score": "Score_"}).to_dict("records"):  # to Cytoscape, `Score` is `score`
        edge = graph.edges[row.pop("source"), row.pop("target")]
        assert {name: edge.get(name, "") for name in row} == pytest.approx(row, abs=1e-6)

    expected = [
        f"{row.source}\t{relation}\t{row.target}"
        for row in pairs.itertuples()
        for relation in next(csv.reader([row.layers])) or ["candidate"]
    ]
    assert (folder / "hits.sif").read_text().splitlines() == expected


def test_the_page_searches_draws_and_explains(odd):
    (folder, table), query = odd, ODD["SYN0001"]
    opened, searched, clicked, drawn, filtered = as_a_user(folder, query.upper())
    own, layers = table[table.source == query], list(table)[3:6]
    assert opened["count"] == f"1 to 15 of {len(table):,} rows"
    known = np.where(own.known, "yes", np.where(own.held_out, "held out", ""))
    assert [[*row[:3], *row[4:]] for row in searched["rows"][:8]] == [
        [query, str(rank), *cells]
        for rank, cells in enumerate(zip(own.target, own[layers].idxmax(axis=1), known, strict=True), 1)
    ]
    assert [float(row[3]) for row in searched["rows"][:8]] == pytest.approx(own.score.tolist(), abs=1e-3)
    assert searched["drawn"] == [*own.target, query]
    colours = [report.COLOURS[at] for at in own[layers].to_numpy().argmax(axis=1)]
    assert searched["spokes"] == [
        [colour, "none" if mark else "7 5"] for colour, mark in zip(colours, known, strict=True)
    ]
    assert [row[2] for row in filtered["rows"] if row[0] == query] == own.target[known == ""].tolist()
    assert not any(each["images"] for each in (opened, searched, clicked))

    edges = pd.read_parquet(folder / "model" / "split.parquet").query("part == 'train' and label == 1")
    training, ids = nx.from_pandas_edgelist(edges), pd.Index(table.source.unique())
    graph = Graph.of(ids.get_indexer(edges[["source", "target"]].to_numpy().ravel()).reshape(-1, 2), len(ids))
    for seen, partner in ((clicked, own.target.iloc[1]), (drawn, own.target.iloc[2])):
        assert seen["pair"].startswith(f"{query} and {partner}: ")
        shared = set(nx.common_neighbors(training, query, partner))
        paths = strongest_fans(graph, ids.get_indexer([query, partner])[None], 1, 1).total[0]
        assert list(map(int, re.findall(r"\d+", seen["path-count"]))) == [len(shared), paths, 3]
        assert shared >= set(seen["through"][: min(len(shared), 3)]) != set()
        mine = edges[(edges.source == query) | (edges.target == query)]
        counts = {row[0]: int(row[2]) for row in seen["layers"][1:]}
        assert counts == {layer: mine.layers.str.contains(layer).sum() for layer in layers}


def test_a_large_page_is_cut_and_says_so_and_shows_attention(screen, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_ROWS", 500)
    screen(top=9, out=tmp_path / "hits.tsv.gz")
    page = " ".join((tmp_path / "hits.report.html").read_text().split())
    assert "the first 5 partners of the first 100 queries. The output file has all 1,440 rows" in page
    model = Trained.load(trained)
    entity = np.ptp(model.model.entity_attention(), axis=1)[:90].argmax()
    opened, searched, *_ = as_a_user(tmp_path, model.entities[entity])
    assert opened["count"] == "1 to 15 of 500 rows"
    assert searched["layers"][0][3] == f"Attention of {model.entities[entity]}"
    shown = {row[0]: int(row[3].removesuffix("%")) / 100 for row in searched["layers"][1:]}
    assert shown == pytest.approx(dict(zip(LAYERS, model.model.entity_attention()[entity], strict=True)), abs=0.006)
