import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

import ppiscale
from ppiscale.cli import main
from ppiscale.settings.training import TrainSettings
from tests.runs import cli


def test_help_lists_every_command_and_imports_nothing_slow():
    done = cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(f"\n  {command} " in done.stdout for command in ppiscale.COMMANDS)
    assert not re.search(r"\| +(torch|numpy|pyarrow|pydantic|pandas)$", done.stderr, re.MULTILINE)


def test_demo(tmp_path):
    done = cli("demo", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("synthetic test")
    assert "Warning" not in done.stderr
    assert "This network is synthetic" in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "metrics.json").read_text())["test"]["auroc"] > 0.9
    assert set(pd.read_csv(tmp_path / "synthetic_scores.tsv", sep="\t").source_basis) == {"topology", "sequence"}
    assert len(pd.read_csv(tmp_path / "synthetic_partners.tsv", sep="\t")) == 400 * 10
    assert "synthetic network" in (tmp_path / "synthetic_partners.report.html").read_text()
    assert ppiscale.demo(tmp_path)["synthetic"]


def test_bad_input_is_exit_2_with_one_message(inputs, tmp_path):
    arguments = ["train", str(inputs / "edges.tsv"), "--out", str(tmp_path / "out"), "--set", "seeed=1"]
    done = CliRunner().invoke(main, arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr == "Error: There is no setting 'seeed'. Did you mean 'seed'?\n"


def test_the_listed_settings_are_a_config_of_the_defaults(tmp_path):
    lines = CliRunner().invoke(main, ["settings"]).stdout.splitlines()
    (tmp_path / "all.yaml").write_text("\n".join(line.removeprefix("# ") for line in lines[1::3]))
    assert "# None" not in lines
    assert "cazi.experts: 4" in (tmp_path / "all.yaml").read_text()
    assert TrainSettings.resolve(tmp_path / "all.yaml") == TrainSettings()


def test_the_wheel_holds_the_whole_package(tmp_path):
    root = Path(ppiscale.__file__).parents[1]
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    needed = {str(file.relative_to(root)) for file in root.glob("ppiscale/**/*") if file.suffix in (".py", ".html")}
    assert needed <= packed
