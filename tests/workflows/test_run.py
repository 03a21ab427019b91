import inspect
import json
from pathlib import Path
from typing import get_type_hints

import pandas as pd
import pytest
from click.testing import CliRunner

import ppiscale
from ppiscale.cli import main
from ppiscale.cli.run import command_of
from ppiscale.workflows.run import RUNNABLE, function_of, read_job


def job(folder, text):
    (path := folder / "job.yaml").write_text(text)
    return path


def test_a_job_does_what_its_command_does(inputs, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("INPUTS", str(inputs))
    path = job(tmp_path, f"command: predict\nmodel: {trained}\npairs: ${{INPUTS}}/edges.tsv\nout: ${{UNSET:-x.tsv}}")
    done = CliRunner().invoke(main, ["run", str(path), f"--set=out={tmp_path / 'job.tsv'}"])
    assert done.stdout == f"Scores: {tmp_path / 'job.tsv'}\n"
    ppiscale.predict(trained, inputs / "edges.tsv", out=tmp_path / "direct.tsv")
    assert (tmp_path / "job.tsv").read_bytes() == (tmp_path / "direct.tsv").read_bytes()
    assert read_job(path, None)[1]["out"] == "x.tsv"

    path = job(tmp_path, f"command: inspect\nedges: {inputs / 'edges.tsv'}\n")
    assert ppiscale.run(path, {"directed": "true"}) == ppiscale.inspect(inputs / "edges.tsv", directed=True)


def test_overrides_reach_options_and_settings(inputs, tmp_path):
    text = f"command: train\nedges: {inputs / 'edges.tsv'}\nmodel: degree\nset:\n  holdout: {{val: 0.2, test: 0.2}}\n"
    ppiscale.run(job(tmp_path, text), {"out": tmp_path / "out", "seed": "3", "holdout.val": "0.25"})
    settings = json.loads((tmp_path / "out" / "manifest.json").read_text())["settings"]
    assert (settings["seed"], settings["holdout"]["val"], settings["holdout"]["test"]) == (3, 0.25, 0.2)


def test_options_may_be_written_as_on_the_command_line(tmp_path):
    text = "command: audit\nedges: e.tsv\nout: 2027\n--id-map: m.tsv\nseeds: [1, 2]\nset: [baselines.effort=2]"
    options = read_job(job(tmp_path, text), None)[1]
    assert options.pop("seeds") == [1, 2]
    assert options == {"edges": "e.tsv", "out": "2027", "id_map": "m.tsv", "set": {"baselines.effort": "2"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a line such as `command: train`"),
        ("train: {edges: e}\nspace: {}", "goes to `ppiscale sweep`"),
        ("command: trian", "Did you mean 'train'"),
        ("command: run\njob: job.yaml", "no command 'run'"),
        ("command: train\nedges: e\nout: o\nfeaturs: f", "no option 'featurs'. Did you mean 'features'"),
        ("command: train\nedges: e\nout: o\ncazi.folds: 3", "Settings go under `set:`"),
        ("command: train\nedges: e\nout: o\nset: {cazi.fold: 3}", "Did you mean 'cazi.folds'"),
        ("command: train\nedges: e\nout: o\nset: 3", "`set` is 3"),
        ("command: train\nedges: e", "needs 'out'"),
        ("command: embed\nsequences: s", "needs 'out'"),
        ("command: train\nedges: e\nout: [a, b]", "`out` is ['a', 'b']"),
        ("command: train\nedges: e\nout: o\nseed: many", "`seed` is 'many'"),
        ("command: train\nedges: e\nout: o\nedges: f", "line 4"),
        ("command: train\nedges: ${NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE, which is not set"),
        ("command: train\n\tedges: e", "line 2"),
    ],
)
def test_a_bad_job_is_exit_2_with_its_cure(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(main, ["run", str(job(tmp_path, text))])
    assert done.exit_code == 2
    assert message in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["job.yaml"]


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_job_can_give_every_option_of_every_command(name):
    function, command = function_of(name), command_of(name)
    assert {each.name for each in command.params} - {"as_json", "query"} <= set(inspect.signature(function).parameters)
    assert set(inspect.signature(function).parameters) <= set(get_type_hints(function, localns={"pd": pd}))


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("jobs/*.yaml")), ids=lambda path: path.name)
def test_the_ready_jobs_are_valid(path):
    command, options = read_job(path, None)
    assert command in RUNNABLE
    if command == "train":
        from ppiscale.settings.training import TrainSettings

        TrainSettings.resolve(None, options.get("set"))
