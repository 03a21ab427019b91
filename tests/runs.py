"""Small inputs and quick settings for the tests that train."""

import subprocess
import sys

import numpy as np
import pandas as pd

import ppiscale
from ppiscale.data.synthetic import generate
from ppiscale.features.vectors import features_table
from ppiscale.settings.training import TrainSettings
from ppiscale.workflows.problem import Sources, prepare

QUICK = {
    "model": "cazi",
    "auto.rounds": 3,
    "auto.steps": 100,
    "auto.code_width": 16,
    "cazi.code_width": 16,
    "cazi.token_width": 16,
    "cazi.folds": 5,
    "cazi.teacher_steps": 30,
    "cazi.student_steps": 100,
    "backbone.steps": 60,
    "backbone.pretraining_steps": 10,
    "l3.surrogate_steps": 60,
    "l3.prompt_steps": 5,
    "l3.gate_steps": 20,
    "l3.batch": 128,
    "baselines.effort": 0.1,
}
QUICK_OPTIONS = [f"--set={name}={value}" for name, value in QUICK.items()]
PPISCALE = [sys.executable, "-m", "ppiscale"]


def small(proteins=160, seed=0):
    """Edges (a frame) and features (an Arrow table)."""
    generated = generate(proteins, seed)
    return generated.edges.to_pandas(), ppiscale.embed(generated.sequences, encoder="kmers:2:64")


def random_features(ids, width, encoder, seed=0):
    return features_table(list(ids), np.random.default_rng(seed).standard_normal((len(ids), width)), encoder)


def quick_settings(**changes):
    return TrainSettings.resolve(None, QUICK, changes)


def problem_of(edges, features, **changes):
    return prepare(Sources(edges, None, None, [], [features]), quick_settings(**changes))


def cli(*arguments, **options):
    return subprocess.run([*PPISCALE, *map(str, arguments)], capture_output=True, text=True, **options)


def pairs_frame(*pairs):
    return pd.DataFrame(pairs, columns=["source", "target"])


def numbers_of(table):
    return table.to_pandas().select_dtypes("float").to_numpy()
