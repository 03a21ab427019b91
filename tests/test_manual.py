"""The manual's examples. A guide's are run in order, on synthetic files with the names that it uses; all must parse."""

import logging
import re
import shlex
import shutil
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ppiscale
from ppiscale.cli import main
from ppiscale.cli.settings import SETTINGS
from ppiscale.data.synthetic import generate
from ppiscale.features.vectors import write_features
from ppiscale.settings.training import TrainSettings
from ppiscale.workflows.run import read_job
from tests.runs import QUICK

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
GUIDES = ["README", "train", "auto", "predict", "screen", "registry", "audit", "l3", "inputs", "embed"]
QUICKER = QUICK | {"auto.rounds": 2, "auto.steps": 20, "baselines.effort": 0.02}
QUICKER |= {"cazi.teacher_steps": 5, "cazi.student_steps": 10, "backbone.steps": 10, "l3.surrogate_steps": 10}


def examples(page):
    """Each `ppiscale` line as a list of its arguments, and each Python block that calls a command, as text."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE):
        if language != "python":
            for line in re.findall(r"(?:^|^\$ | -- )ppiscale (.*)", block, re.MULTILINE):
                yield shlex.split(line, comments=True)
        elif re.search(rf"\bppiscale\.({'|'.join(ppiscale.COMMANDS)})\(", block):
            yield block


def quickened():
    """The commands' functions, which the command line calls too, with quick settings under an example's own."""
    train, audit, embed = ppiscale.train, ppiscale.audit, ppiscale.embed
    for_audit = {name: value for name, value in QUICKER.items() if name != "model"} | {"seeds": 42, "models": "jaccard"}

    def quick_train(*arguments, set=None, **options):
        as_written = {"model": TrainSettings.resolve(None, set).model}
        return train(*arguments, set=QUICKER | as_written | (set or {}), **options)

    def quick_audit(set, **options):
        return audit(set=for_audit | ({} if options["test"] else {"contracts": "random"}) | set, **options)

    return mock.patch.dict(
        vars(ppiscale),
        train=quick_train,
        audit=quick_audit,
        embed=lambda set, **options: embed(set={"embed.language_model": False} | set, **options),
    )


def write_inputs():
    generated, rng = generate(120), np.random.default_rng(0)
    names = {"SYN0000": "TP53", "SYN0001": "MDM2"}
    proteins = generated.sequences.to_pandas().replace(names).set_index("id").sequence
    known, new = proteins[:-3], proteins[-3:]
    edges = generated.edges.to_pandas().replace(names | {"synthetic_liver": "b_cell"})
    edges = edges[edges.target.isin(known.index)]
    pairs = edges[["source", "target"]].drop_duplicates().sample(frac=1, random_state=0)
    judged = pd.DataFrame({"source": known.index[:-2], "target": known.index[2:], "label": 0})
    judged = pd.concat([pairs[:100].assign(label=1), judged]).drop_duplicates(["source", "target"])
    drugs = {f"drug{size}": "C" * (1 + size // 2) + "ON"[size % 2] for size in range(40)}
    tables = {
        "edges.tsv": edges,
        "pairs.tsv": pairs[:10],
        "new_pairs.tsv": pd.DataFrame({"source": "TP53", "target": new.index}),
        "train.tsv": pairs[200:],
        "val.tsv": pairs[100:200],
        "test.tsv": judged,
        "mine.tsv": judged[["source", "target"]].assign(score=rng.random(len(judged))),
        "string.txt": "9606.ENSP" + pairs[:450],
        "biogrid.tsv": pairs[250:],
        "ids.tsv": pd.DataFrame({"string": "9606.ENSP" + known.index, "symbol": known.index}),
        "interactions.tsv": pd.DataFrame({"drug": rng.choice(list(drugs), 400), "gene": rng.choice(known.index, 400)}),
    }
    for name, table in tables.items():
        table.to_csv(name, sep="\t", index=False)
    pairs.assign(mode="Activation", pmid=1234567).to_csv(
        "trrust_rawdata.human.tsv", sep="\t", index=False, header=False
    )
    for name, some in {"proteins": known, "new": new, "virus": new}.items():
        Path(f"{name}.fasta").write_text("".join(f">{id}\n{sequence}\n" for id, sequence in some.items()))
    Path("drugs.smi").write_text("".join(f"{smiles} {name}\n" for name, smiles in list(drugs.items())[:20]))
    sets = (f"set{at}\t\t" + "\t".join(rng.choice(known.index, 60, replace=False)) for at in range(3))
    Path("GO_Biological_Process_2021.gmt").write_text("\n".join(sets))
    with h5py.File("per-residue.h5", "w") as file:
        file["TP53"] = rng.random((80, 8))
    for name in ("f", "genes"):
        write_features(Path(f"{name}.parquet"), list(known.index), rng.random((len(known), 8)), "my-encoder")
    ppiscale.embed("proteins.fasta", out="human.parquet")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """`inputs`, and a `model` of them for the guides that train none."""
    folder, log = tmp_path_factory.mktemp("manual"), logging.getLogger("ppiscale")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ppiscale.features.encoders.DEFAULT_PROTEIN_MODEL", "kmers:2:64")
        patch.setenv("PPISCALE_HOME", str(folder / "home"))
        patch.setenv("PPISCALE_DATA", str(folder / "inputs"))
        for name in ("handlers", "propagate", "level"):  # the command line sets them
            patch.setattr(log, name, getattr(log, name))
        (folder / "inputs").mkdir()
        patch.chdir(folder / "inputs")
        write_inputs()
        with quickened():
            ppiscale.train("edges.tsv", "proteins.fasta", out=folder / "model")
            yield folder


@pytest.mark.parametrize("page", GUIDES)
def test_a_guides_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files / "inputs", tmp_path / "work"))
    steps = list(examples(page))
    if steps[0][:2] in (["predict", "model"], ["screen", "model"]):
        shutil.copytree(files / "model", "model")
    for step in steps:
        if isinstance(step, str):
            exec(step, {"ppiscale": ppiscale, "pairs_frame": pd.read_csv("new_pairs.tsv", sep="\t")})
            continue
        done = CliRunner().invoke(main, step, catch_exceptions=False)
        assert done.exit_code == 0, f"{shlex.join(step)}\n{done.output}"
        assert all(Path(step[at + 1]).exists() for at, word in enumerate(step) if word == "--out")


def parsed(arguments):
    """A command's name and options, without running it."""
    name, *rest = arguments
    command = main.get_command(None, name)
    if name == "models":
        command = command.commands[rest.pop(0)]
    return name, command.make_context(name, rest).params


def test_every_command_line_parses_with_its_settings(monkeypatch):
    monkeypatch.chdir(ROOT)
    lines = [each for page in PAGES for each in examples(page) if isinstance(each, list)]
    lines += map(shlex.split, re.findall(r"`ppiscale ([a-z]+ [^`]*--out [^`]*)`", "".join(PAGES.values())))
    found = list(map(parsed, lines))
    assert {name for name, _ in found} >= set(ppiscale.COMMANDS) - {"demo"}
    for name, options in found:
        if name == "run":
            read_job(options["job"], options["set"])
        elif options.get("set"):
            resolve_name(SETTINGS["train" if name == "inspect" else name]).resolve(None, options["set"])


def test_every_setting_that_the_text_names_exists():
    known = {name for each in SETTINGS.values() for name, _ in resolve_name(each).describe()}
    groups = "|".join({name.partition(".")[0] for name in known if "." in name})
    named = set(re.findall(rf"[` ]((?:{groups})\.[a-z_]+)[`=]", "".join(PAGES.values())))
    assert "auto.also" in named
    assert named - known <= {"audit.json", "nodes.parquet", "shards.json"}
