"""Tables as people save and type them."""

import datetime
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

from ppiscale import InputError
from ppiscale.data import readers
from tests.data.readers.helpers import contents, read

TWO = {("MDM2", "TP53"): True, ("EGFR", "GRB2"): True}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffSource , TARGET \r\nTP53 , MDM2\r\n\r\n  \r\nEGFR,\u00a0GRB2\r\n,\r\n",
        "source\ttarget\rTP53\tMDM2\rEGFR\tGRB2",
        "sep=;\nMy screen, 2024\n\ntarget;note;source;\nMDM2;a, b;TP53;\nGRB2;;EGFR;\n",
        'source,target,note\nTP53,MDM2,"two\nlines"\n"EGFR", "GRB2",5" gel\n',
        'source\ttarget\tnote\nTP53\tMDM2\t"open\nEGFR\tGRB2\tclosed"\n',
        "# source target\nTP53    MDM2\n# a comment\nEGFR\tGRB2\n",
        "```\nProtein A,Protein B\nTP53,MDM2\nEGFR,GRB2\n```\n",
        '"bait" "prey"\n"1" "TP53" "MDM2"\n"2" "EGFR" "GRB2"\n',
        ",gene_1,gene_2\n0,TP53,MDM2\n1,EGFR,GRB2\n",
        "source,target\nTP53,MDM2\nsource,target\nEGFR,GRB2\n",
        "Pairs from my screen\n\nTP53\tMDM2\nEGFR\tGRB2\n",
        "TP53 MDM2 1.0\nEGFR GRB2 1\n",
        "source,target,note\nTP53,MDM2,5 µM\nEGFR,GRB2,\n".encode("cp1252"),
    ],
)
def test_untidy_tables_read_as_the_clean_one(write, text):
    assert contents(read(write(text))) == TWO


@pytest.mark.parametrize(
    "first", [("TF", "TFRC"), ("Id1", "Tcf3"), ("P1", "P2"), ("NA", "007"), ("gene1", "gene2"), ("sp|P1|A", "sp|P2|B")]
)
def test_a_first_pair_is_not_taken_for_a_header(write, first):
    rows = [first, ("gene3", "Trp53"), ("SRC", "DST"), ("ID1", "ID2"), ("E1", "E2")]
    assert len(read(write("".join(f"{a} {b}\n" for a, b in rows))).rows) == 5


@pytest.mark.parametrize("first", ["ID1,ID2", "left,right", "V1,V2", "0,1", "Query protein,Hit"])
def test_a_doubtful_first_row_is_settled_by_the_user(write, first):
    path = write(f"{first}\nTP53,MDM2\nEGFR,GRB2\nMDM2,TP53\n")
    with pytest.raises(InputError, match=r"line 1: .*looks like a header.*read.header=false"):
        read(path)
    assert contents(read(path, header=True)) == TWO
    assert len(read(path, header=False).rows) == 3


def test_columns_are_named_or_numbered(write):
    body = "0,5;TP53;MDM2;bind\n0,9;EGFR;GRB2;cut\n"
    layered = {("MDM2", "TP53"): {"bind"}, ("EGFR", "GRB2"): {"cut"}}
    assert contents(read(write(body), source="2", target="3", layer="4")) == layered
    path = write("p;Left;Right;How\n" + body.replace(",", "."))
    assert contents(read(path, source="left", target="right", layer="how")) == layered
    assert list(contents(read(path, source="left", target="right", score="p", min_score=0.9))) == [("EGFR", "GRB2")]


def test_a_label_under_another_name_is_not_ignored(write):
    network = read(write("protein_a,protein_b,class\nA,B,1\nB,C,0\n"))
    assert contents(network) == {("A", "B"): True, ("B", "C"): False}


def test_a_one_outweighs_a_zero(write):
    network = read(write("source,target,layer,label\nA,B,,0\nB,A,x,1\nA,C,x,0\nA,C,x,1\nA,C,y,0\nB,C,,0\n"))
    assert contents(network) == {("A", "B"): {"x"}, ("A", "C"): {"x"}, ("B", "C"): set()}
    assert network.dropped == {"labelled 0, but also 1": 2}


def test_spellings_of_a_layer_are_merged_and_named(write):
    reading = readers.read(write("source,target,layer\nA,B,Binding.\nB,C,binding\nC,D,binding\n"))
    assert reading.network.layers == ("binding",)
    assert reading.warnings == ["'Binding.', 'binding' are read as one layer, 'binding'."]


def test_two_kinds(write):
    assert read(write("drug,gene\nM,A\nM,Z\n")).kinds.tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="both columns have 'B'"):
        read(write("source,target\nA,B\nB,C\n"), two_kinds=True)


@pytest.mark.parametrize("name", ["2-Sep", "Mar-01", "2023-03-01", "01/03/2023", "1.Mär", "44256", "2.31E+13"])
def test_mangled_ids_are_pointed_out_and_kept(write, name):
    rows = "".join(f"TP53\t{partner}\n" for partner in [name, "sep-1", "MARCH1", "1E5", *"BCDEFGHIJ"])
    reading = readers.read(write("source\ttarget\n" + rows))
    assert name in reading.network.entities
    (warning,) = reading.warnings
    assert f": {name!r}." in warning


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_keeps_ids_as_typed(tmp_path):
    rows = [["Screen 3"], [], [None, "source", "target"], [None, 7157, "007"], [None, datetime.date(2024, 9, 2), "NA"]]
    reading = readers.read(workbook(tmp_path / "book.xlsx", notes=[["Read me"]], edges=rows))
    assert contents(reading.network) == {("007", "7157"): True, ("2024-09-02", "NA"): True}
    assert "look like dates: '2024-09-02'" in reading.warnings[1]


def test_two_sheets_of_edges_need_a_choice(tmp_path):
    path = workbook(tmp_path / "b.xlsx", old=[["source", "target"], ["A", "B"]], new=[["source", "target"], ["C", "D"]])
    with pytest.raises(InputError, match=r"'old'.*'new'.*read\.sheet"):
        read(path)
    assert list(contents(read(path, sheet="New"))) == [("C", "D")]


def test_frames_as_pandas_leaves_them():
    frame = pd.DataFrame({"source": [7157.0, None, 1956.0], "target": [4193, None, "GRB2"], "other": [[1], None, [2]]})
    assert contents(read(frame)) == {("4193", "7157"): True, ("1956", "GRB2"): True}
    assert contents(read(pd.DataFrame([["A", "B", False], ["B", "C", True]]))) == {("A", "B"): False, ("B", "C"): True}
    with pytest.raises(InputError, match=r"row 2: the source is empty.*keep_default_na"):
        read(pd.DataFrame({"source": ["A", None], "target": ["B", "C"]}))


def test_read_table(write):
    path = write("A map\n\nsymbol;Entrez ID;note\nNA;007;\n\nTP53 ;7157;x\n")
    assert readers.read_table(path, "entrez_id", "Symbol").to_pydict() == {
        "entrez_id": ["007", "7157"],
        "Symbol": ["NA", "TP53"],
        "line": [4, 6],
    }
    assert readers.read_table(path)["1"].to_pylist() == ["symbol", "NA", "TP53"]
    with pytest.raises(InputError, match="no column 'ensg'"):
        readers.read_table(path, "symbol", "ensg")


def test_pairs_ignore_other_columns(write):
    (batch,) = readers.read_pairs(write("A1\tA1\t0.3\tx\nA1\tB1\tn/a\ty\nA1\tB1\t0.1\tz\n"))
    assert batch.to_pydict() == {"source": ["A1"] * 3, "target": ["A1", "B1", "B1"], "line": [1, 2, 3]}


def test_pairs_come_from_a_pipe_without_heavy_imports():
    script = (
        "import sys; from ppiscale.data.readers import read_pairs;"
        "print(sum(map(len, read_pairs('/dev/stdin'))), {'pandas', 'numba', 'torch'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], input="A1,B1\n\nB1,C1\n", capture_output=True, text=True)
    assert done.stdout == "2 set()\n"


@pytest.mark.parametrize("entities", [2**15 - 1, 2**15 + 1])
def test_keys_on_either_side_of_what_an_int32_holds(entities):
    ids = [f"P{at:05}" for at in range(entities)]
    network = read(pd.DataFrame({"source": [*ids[1:], ids[-1], ids[-2]], "target": [*ids[:-1], ids[-1], ids[-1]]}))
    assert network.rows.pairs.tolist() == [[at, at + 1] for at in range(entities - 1)]
    assert network.dropped == {"repeat, in either order": 1, "self-loop": 1}
