"""Runs the tests that need Ray or an object store, each set in a network namespace of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.isolation import confined


def run_confined(name, tmp_path):
    options = ["-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    command = confined(sys.executable, "-m", "pytest", Path(__file__).with_name(name), *options)
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


def test_on_a_cluster_of_two_nodes(tmp_path):
    run_confined("on_cluster.py", tmp_path)


@pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")
def test_in_an_object_store(tmp_path):
    run_confined("in_object_store.py", tmp_path)
