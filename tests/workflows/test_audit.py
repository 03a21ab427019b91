"""The audit of a network: its files, splits, refusals and report."""

import hashlib
import html
import json
import os
import re
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import average_precision_score, roc_auc_score

import ppiscale
from ppiscale import InputError
from ppiscale.cli import main
from ppiscale.data.synthetic import FAMILIES, generate
from ppiscale.features.vectors import features_table
from ppiscale.models.baselines.heuristics import Jaccard
from ppiscale.settings.audit import TOPOLOGY_MODELS, AuditSettings
from ppiscale.workflows.auditing import runs
from tests.browser import open_page
from tests.graphs import frame_of, hubby

CONTRACTS = ["random", "degree", "two-hop"]
QUICK = {"models": "jaccard", "seeds": 42}
EDGES = frame_of(hubby().edges)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    EDGES.to_csv(folder / "edges.tsv", sep="\t", index=False)
    options = ["--seeds", "42-44", "--models", "common-neighbors,hgb", "--out", str(folder / "out")]
    result = CliRunner().invoke(main, ["audit", str(folder / "edges.tsv"), *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder / "out", result


def digests(out):
    return {path.stem: json.loads(path.read_text())["sha256"] for path in (out / "splits" / "42").glob("*.json")}


def test_the_command_writes_a_row_for_each_seed_contract_and_model(done):
    out, result = done
    results = pd.read_parquet(out / "results.parquet")
    assert list(results) == ["seed", "contract", "model", "auroc", "auprc", "brier", "ece", "fit_s", "predict_s"]
    assert len(results) == len(results.dropna().drop_duplicates(["seed", "contract", "model"])) == 3 * 3 * 2
    mean = results.query("model == 'hgb' and contract == 'degree'")["auprc"].mean()
    assert re.search(rf"\nhgb +\S+ +{mean:.3f} ", result.stdout)
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["inputs"][0]["sha256"] == hashlib.sha256((out.parent / "edges.tsv").read_bytes()).hexdigest()


@pytest.mark.parametrize("contract", CONTRACTS)
def test_a_saved_split_gives_the_reported_figures_in_networkx(done, contract):
    split = pd.read_parquet(done[0] / "splits" / "43" / f"{contract}.parquet")
    assert list(split) == ["source", "target", "label", "part"]
    assert split.groupby("part")["label"].sum().to_dict() == {"train": 944, "val": 118, "test": 118}
    training = nx.from_pandas_edgelist(split.query("part == 'train' and label == 1"))
    test = split.query("part == 'test'")
    common = np.array([len(nx.common_neighbors(training, *pair)) for pair in test[["source", "target"]].to_numpy()])
    row = pd.read_parquet(done[0] / "results.parquet").set_index(["seed", "contract", "model"]).sort_index()
    row = row.loc[43, contract, "common-neighbors"]
    assert row["auroc"] == pytest.approx(roc_auc_score(test["label"], common))
    assert row["auprc"] == pytest.approx(average_precision_score(test["label"], common))


def test_contracts_share_their_edges_and_seeds_do_not(done):
    def test_edges(seed, contract):
        split = pd.read_parquet(done[0] / "splits" / seed / f"{contract}.parquet")
        return split.query("part == 'test' and label == 1").to_numpy().tolist()

    assert test_edges("42", "random") == test_edges("42", "two-hop") != test_edges("43", "two-hop")


def test_splits_do_not_depend_on_row_order_threads_or_the_processor(done, tmp_path):
    shuffled = pd.concat([EDGES.set_axis(["target", "source"], axis=1), EDGES[::3]]).sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "edges.csv", index=False)
    simd = " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", []))  # NumPy's sorts depend on these
    machine = {"NUMBA_NUM_THREADS": "3", "OMP_NUM_THREADS": "3", "NPY_DISABLE_CPU_FEATURES": simd}
    command = "audit edges.csv --seeds 42 --models jaccard --contracts two-hop,degree,random --out out"
    subprocess.run(
        [sys.executable, "-m", "ppiscale", *command.split()], cwd=tmp_path, env=os.environ | machine, check=True
    )
    assert digests(tmp_path / "out") == digests(done[0])
    for name in CONTRACTS:
        ours, theirs = (out / "splits" / "42" / f"{name}.parquet" for out in (tmp_path / "out", done[0]))
        assert ours.read_bytes() == theirs.read_bytes()


def test_splits_are_those_of_earlier_releases(tmp_path):
    """Fails if a change here, or in NumPy's generators, would alter published splits."""
    edges = [(u, v) for u in range(200) for v in range(u) if (u * u + 3 * v * v + u * v) % 23 == 1]
    ppiscale.audit(frame_of(edges), tmp_path, **QUICK)
    assert {name: digest[:12] for name, digest in digests(tmp_path).items()} == {
        "random": "487e6c7cf523",
        "degree": "7060f23a2a9f",
        "two-hop": "5981a9eaa1a1",
    }


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.balanced_tree(2, 8), "a tree, a star or nearly so"),
        (nx.star_graph(5000), "a tree, a star or nearly so"),
        (nx.complete_graph(200), "random contract cannot be met.*too dense"),
        (nx.gnp_random_graph(100, 0.55, seed=0), "random contract cannot be met.*too dense"),
        (nx.wheel_graph(300), "degree contract cannot be met.*--contracts"),
        (nx.caveman_graph(50, 8), "two-hop contract cannot be met.*--contracts"),
        (nx.path_graph(3), "too few"),
    ],
)
def test_a_contract_that_cannot_be_met_stops_the_audit_before_it_writes(tmp_path, graph, message):
    frame_of(graph.edges).to_csv(tmp_path / "edges.csv", index=False)
    result = CliRunner().invoke(main, ["audit", str(tmp_path / "edges.csv"), "--out", str(tmp_path / "out")])
    assert result.exit_code == 2
    assert re.search(message, result.stderr)
    assert not (tmp_path / "out").exists()


def test_two_kinds_go_without_two_hop_negatives_and_the_report_says_so(tmp_path):
    edges = frame_of(nx.bipartite.random_graph(60, 140, 0.1, seed=0).edges)
    found = ppiscale.audit(edges, tmp_path, set={"read.two_kinds": True}, **QUICK)
    assert list(found.results["contract"]) == ["random", "degree"]
    assert "two-hop contract cannot be met" in found.findings[-1].text


def test_a_files_own_negatives_are_audited_beside_the_contracts(tmp_path):
    graph = hubby()
    leaves = sorted(graph, key=graph.degree)[:80]
    easy = frame_of(list(nx.non_edges(graph.subgraph(leaves)))[::3], label=0)
    found = ppiscale.audit(
        pd.concat([EDGES.assign(label=1), easy]), tmp_path, models="preferential-attachment", seeds=1
    )
    auroc = found.results.set_index("contract")["auroc"]
    assert auroc["given"] > 0.9 > auroc["random"] > 0.6 > auroc["degree"]
    assert (pd.read_parquet(tmp_path / "splits/1/given.parquet")["label"] == 0).sum() == len(easy)


def test_models_of_train_run_beside_the_baselines(tmp_path):
    made = generate(200)
    short = {"baselines.effort": 0.05, "cazi.teacher_steps": 10, "cazi.student_steps": 5}
    options = {"models": "floor,degree,sequence,cazi", "seeds": 1, "contracts": "random", "set": short}
    family = np.eye(FAMILIES)[np.arange(200) % FAMILIES] + np.random.default_rng(0).normal(0, 0.1, (200, FAMILIES))
    features = features_table(made.sequences["id"].to_pylist(), family.astype(np.float32), "families")
    found = ppiscale.audit(made.edges, tmp_path, features=features, **options)
    assert (found.results["auroc"] > 0.55).all()
    assert sum(finding.check == "beyond-topology" for finding in found.findings) == 3


def test_trees_fitted_side_by_side_give_the_rows_of_those_fitted_in_turn(done, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "cores", lambda: 3)
    together = ppiscale.audit(done[0].with_name("edges.tsv"), tmp_path, seeds="42-44", models="hgb").results
    in_turn = pd.read_parquet(done[0] / "results.parquet").query("model == 'hgb'").reset_index(drop=True)
    assert together.loc[:, :"ece"].equals(in_turn.loc[:, :"ece"])


def test_an_interrupted_audit_resumes_and_a_finished_one_is_kept(tmp_path, monkeypatch):
    fits, fit = [], Jaccard.fit

    def interrupted_once(model, *arguments):
        fits.append(model)
        if len(fits) == 3:
            raise KeyboardInterrupt
        fit(model, *arguments)

    monkeypatch.setattr(Jaccard, "fit", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        ppiscale.audit(EDGES, tmp_path, **QUICK)
    assert [path.name for path in tmp_path.iterdir()] == [".unfinished"]
    resumed = ppiscale.audit(EDGES, tmp_path, **QUICK)
    assert (len(fits), len(resumed.results), len(digests(tmp_path))) == (4, 3, 3)
    assert ppiscale.audit(EDGES, tmp_path, **QUICK).results.equals(resumed.results)
    with pytest.raises(InputError, match="other inputs or settings"):
        ppiscale.audit(EDGES[1:], tmp_path, **QUICK)


def test_the_ablation_audits_each_network_without_the_others_pairs(tmp_path):
    second = pd.concat([EDGES[:400], frame_of(hubby(seed=1).edges)])
    ids = np.unique(second)
    id_map = pd.DataFrame({"symbol": ids, "entrez": [f"9{name[1:]}" for name in ids]})
    renamed = second.replace(dict(id_map.to_numpy()))
    found = ppiscale.audit(EDGES, tmp_path, other=renamed, id_map=id_map, contracts="random", **QUICK)

    def pairs(frame):
        return {frozenset(end[1:] for end in pair) for pair in frame[["source", "target"]].to_numpy()}

    def audited(name):
        return pairs(pd.read_parquet(tmp_path / "overlap" / name / "splits/42/random.parquet").query("label == 1"))

    assert found.summary["overlap"]["shared"] == len(pairs(EDGES) & pairs(second))
    assert audited("network-without-other") == pairs(EDGES) - pairs(second)
    assert audited("other-without-network") == pairs(second) - pairs(EDGES)
    assert audited("other") == pairs(second)


def test_a_network_inside_the_other_still_gets_its_counts(tmp_path):
    found = ppiscale.audit(EDGES, tmp_path, other=EDGES, contracts="random", **QUICK)
    assert "(100%)" in found.findings[0].text
    assert list(found.summary["studies"]) == ["network", "other"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": "51-42"}, "42-51"),
        ({"seeds": "0-999999"}, "at most 1000"),
        ({"models": "hbg"}, "no model 'hbg'"),
        ({"contracts": "hard"}, "two-hop"),
        ({"models": "cazi"}, "--sequences"),
        ({"scores": EDGES}, "--test"),
        ({"id_map": EDGES}, "--other"),
    ],
)
def test_bad_options_are_explained(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ppiscale.audit(EDGES, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_lists_are_read_as_people_write_them():
    settings = AuditSettings.resolve(None, {"seeds": "7, 1 - 3,2", "models": "HGB, all", "contracts": ["Two-Hop"]})
    assert (settings.seeds, settings.contracts) == ((1, 2, 3, 7), ("two-hop",))
    assert sorted(settings.models) == sorted(TOPOLOGY_MODELS)


def test_the_report_opens_with_findings_and_shows_markup_as_text(tmp_path):
    mark = "<img src=x onerror=document.title='run'>"
    edges = (mark + EDGES).assign(layer="</li><script>document.title='run'</script>")
    path = tmp_path / "<b>train.parquet"
    edges[100:].to_parquet(path)
    found = ppiscale.audit(path, tmp_path / "out", test=edges[:120], **QUICK)
    page = open_page(tmp_path / "out" / "report.html", tmp_path)
    assert "<title>Audit of &lt;b&gt;train.parquet</title>" in page
    assert page.index(found.findings[0].text) < page.index(html.escape(mark, quote=False)) < page.index("<img ")
    assert html.escape(edges["layer"][0], quote=False) in page
    assert not re.search("<script|<b>", page)
    assert {source[:18] for source in re.findall(r'<\w+ [^>]*(?:src|href)="([^"]*)', page)} == {"data:image/svg+xml"}
