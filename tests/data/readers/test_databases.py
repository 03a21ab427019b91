"""What is particular to each database, on small files and on the real ones."""

import pytest

from ppiscale import InputError
from ppiscale.data import readers
from tests.data.readers.helpers import contents, delimited, read


def mitab(*rows):
    return "".join("\t".join(row.get(at, "-") for at in range(42)) + "\n" for row in rows)


HUMAN = {9: "taxid:9606(human)|taxid:9606(Homo sapiens)", 10: "taxid:9606"}
INTACT = {
    0: "uniprotkb:P04637",
    1: "uniprotkb:Q00987",
    4: "uniprotkb:P53(gene name synonym)|uniprotkb:TP53(gene name)",
    5: "uniprotkb:MDM2(gene name)",
    11: 'psi-mi:"MI:0407"(direct interaction)|psi-mi:"MI:0000"("odd (a|b): c")',
    14: "author score:9|intact-miscore:0.9",
    **HUMAN,
}
BIOGRID = {
    0: "entrez gene/locuslink:1956",
    1: "entrez gene/locuslink:2885",
    2: "biogrid:1|entrez gene/locuslink:EGFR|uniprot/swiss-prot:P00533",
    3: "biogrid:2|entrez gene/locuslink:GRB2|uniprot/swiss-prot:P62993",
    11: 'psi-mi:"MI:0915"(physical association)',
    **HUMAN,
}


def test_mitab_ids_scores_and_types(write):
    path = write(mitab(INTACT, BIOGRID))
    assert list(contents(read(path))) == [("1956", "2885"), ("P04637", "Q00987")]
    assert list(contents(read(path, ids="uniprot"))) == [("P00533", "P62993"), ("P04637", "Q00987")]
    assert list(contents(read(path, ids="symbol"))) == [("EGFR", "GRB2"), ("MDM2", "TP53")]
    network = read(path, min_score=0.5, layer="type")
    assert contents(network) == {("P04637", "Q00987"): {"direct interaction", "odd (a|b): c"}}
    assert network.dropped == {"no score": 1}


def test_mitab_rows_that_are_not_wanted(write):
    rows = [
        INTACT | {0: 'chebi:"CHEBI:15422"(ATP)'},
        INTACT | {35: "TRUE"},
        INTACT | {1: "-"},
        INTACT | {10: "taxid:10090(mouse)"},
        BIOGRID | {11: 'psi-mi:"MI:2370"("synthetic lethality (sensu biogrid)")'},
    ]
    network = read(write(mitab(*rows)), organism=9606)
    assert list(contents(network)) == [("CHEBI:15422", "Q00987")]
    reasons = ["marked negative", "only one partner", "another organism", "genetic interaction"]
    assert network.dropped == dict.fromkeys(reasons, 1)


def test_a_symbol_in_two_organisms_is_two_entities(write):
    header = [f"{name} Interactor {end}" for name in ("Official Symbol", "Organism ID") for end in "AB"]
    rows = [["TP53", "MDM2", 9606, 9606], ["TP53", "TP53", 9606, 9913], ["TP53", "E6", 9606, 333760]]
    network = read(write(delimited([[*header, "Experimental System Type"], *([*row, "physical"] for row in rows)])))
    assert list(contents(network)) == [("E6", "TP53"), ("MDM2", "TP53"), ("TP53", "TP53@9913")]


@pytest.mark.parametrize("ids", ["symbol", "uniprot"])
def test_an_interaction_of_another_sort_is_no_negative_and_a_refuted_one_may_be(write, ids):
    crossed = [INTACT | {1: BIOGRID[1], 3: BIOGRID[3], 5: "-"}, BIOGRID | {1: INTACT[1], 3: "-", 5: INTACT[5]}]
    rows = [INTACT, BIOGRID, crossed[0] | {11: 'psi-mi:"MI:0208"(genetic interaction)'}, crossed[1] | {35: "true"}]
    network = read(write(mitab(*rows)), ids=ids)
    assert len(network.rows) == 2
    expected = {"symbol": ["GRB2", "TP53"], "uniprot": ["P04637", "P62993"]}[ids]
    assert network.entities[network.aside].tolist() == [expected]


def test_a_string_channel_as_the_score(write):
    path = write("protein1 protein2 fusion combined_score\n" + "A B 0 900\n" * 600 + "A C 300 900\nA D 800 900\n")
    assert list(contents(read(path, score="fusion", min_score=0.7))) == [("A", "D")]


def test_only_dgidb_may_end_in_the_middle_of_a_row(write):
    text = "gene_name\tgene_claim_name\tdrug_claim_name\tdrug_concept_id\nEGFR\tx\ty\tchembl:CHEMBL1\nESR1\t20"
    reading = readers.read(write(text))
    assert reading.network.dropped == {"last line cut off": 1}
    assert "ends in the middle of a row" in reading.warnings[0]
    for refused in (text + "\n", "source\ttarget\tlayer\nA\tB\tx\nB\tC"):
        with pytest.raises(InputError, match="line 3: this row has 2 fields"):
            read(write(refused))


@pytest.mark.parametrize(
    ("file", "name", "entities", "pairs", "layers"),
    [
        ("shs27k/protein.actions.SHS27k.STRING.txt.gz", "STRING actions", 1690, 7624, 7),
        ("yeast/protein.actions.tsv", "pair file", 2497, 11164, 0),
        ("bernett/train.tsv.gz", "table", 4286, 163192, 0),
        ("pinnacle/edges.tsv.gz", "table", 7044, 48937, 12),
        ("trrust/trrust_rawdata.human.tsv", "TRRUST", 2861, 8403, 3),
        ("dgidb/interactions_v4_partial.tsv.gz", "DGIdb", 2745, 3168, 5),
        ("string/4932.protein.physical.links.v12.0.txt.gz", "STRING links", 5925, 176303, 0),
        ("formats/string_interactions.tsv", "STRING web export", 68, 891, 0),
        ("formats/BIOGRID-GENE-110043-4.3.196.tab3.txt.gz", "BioGRID", 879, 878, 0),
        ("formats/intact_10075675.mitab27.txt", "PSI-MITAB", 3, 2, 0),
        ("formats/intact_brca2.mitab25_extended.txt.gz", "PSI-MITAB", 33, 33, 0),
        ("formats/galFiltered.sif", "SIF", 330, 358, 2),
    ],
)
def test_real_files(shared_data, file, name, entities, pairs, layers):
    reading = readers.read(shared_data / file)
    network = reading.network
    assert (reading.format, len(network.entities), len(network.rows), len(network.layers)) == (
        name,
        entities,
        pairs,
        layers,
    )
