"""Runs the tests that need Ray or an object store, together in a network namespace of their own."""

import subprocess
import sys
from pathlib import Path

from tests.isolation import confined


def test_on_a_cluster_of_two_nodes_and_in_an_object_store(tmp_path):
    files = [Path(__file__).with_name(name) for name in ("on_cluster.py", "in_object_store.py")]
    command = confined(sys.executable, "-m", "pytest", *files, "-q", "-p", "no:cacheprovider", "--basetemp", tmp_path)
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
