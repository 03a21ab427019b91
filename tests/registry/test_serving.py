"""A registered model through MLflow: loaded here, and served where ppiscale is not installed."""

import os
import re
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

import ppiscale
from ppiscale.data.synthetic import generate
from ppiscale.features import lookup
from ppiscale.registry.store import Store
from ppiscale.scoring.trained import Trained
from tests.isolation import confined
from tests.registry.environment import clean_environment
from tests.runs import cli, pairs_frame

SEQUENCES = generate(160, 0).sequences
TEXTS = dict(zip(*SEQUENCES.to_pydict().values(), strict=True))
NEW = TEXTS["SYN0159"]


@pytest.fixture(scope="module")
def package(register, trained):
    folder = register(trained, "served")
    ppiscale.models.promote("served/1", "champion")
    return folder


@pytest.fixture(scope="module")
def model(package):
    return mlflow.pyfunc.load_model(package)


@pytest.fixture(scope="module")
def rows(trained):
    """Known pairs first, then pairs with proteins that the model lacks, and their sequences."""
    random, known = np.random.default_rng(0), Trained.load(trained).entities.tolist()
    chosen = np.vstack([random.choice(ids, (40, 2)) for ids in (known, [*known[:5], *list(TEXTS)[155:]])])
    rows = pairs_frame(*((u, v) for u, v in chosen.tolist() if u != v))
    return rows.assign(**{f"{end}_sequence": rows[end].map(TEXTS).where(rows[end] >= "SYN0155") for end in rows})


@pytest.fixture(scope="module")
def expected(trained, rows):
    return ppiscale.predict(trained, rows[["source", "target"]], sequences=SEQUENCES).to_pandas()


@pytest.fixture(scope="module")
def server(package, tmp_path_factory):
    """`mlflow models serve` on a socket file, which reaches into its network namespace."""
    folder = tmp_path_factory.mktemp("server")
    programs = clean_environment(folder / "environment", package / "requirements.txt")
    for lacking in ("ppiscale", "ray", "deepspeed"):
        assert subprocess.run(
            [programs / "python", "-c", f"import {lacking}"], cwd=folder, capture_output=True
        ).returncode
    with tempfile.TemporaryDirectory() as short, (folder / "log").open("w") as log:
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "MLFLOW_TRACKING_URI": Store().uri,
            "UVICORN_UDS": f"{short}/socket",
            "SERVING_MODEL_CONFIG": '{"most_sequences": 5}',
        }
        serve = confined("mlflow", "models", "serve", "-m", "models:/served@champion", "--env-manager", "local")
        process = subprocess.Popen(serve, env=variables, cwd=folder, stdout=log, stderr=log, start_new_session=True)
        try:
            with httpx2.Client(transport=httpx2.HTTPTransport(uds=f"{short}/socket"), timeout=300) as client:
                while not _answers(client):
                    assert process.poll() is None, (folder / "log").read_text()
                    time.sleep(0.2)
                yield lambda **body: client.post("http://localhost/invocations", **body)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _answers(client):
    try:
        return client.get("http://localhost/ping").is_success
    except httpx2.ConnectError:
        return False


def records(rows):
    return {"dataframe_records": [row.dropna().to_dict() for _, row in rows.iterrows()]}


def assert_same(scores, expected):
    if isinstance(scores, httpx2.Response):
        assert scores.status_code == 200, scores.text
        scores = pd.DataFrame(scores.json()["predictions"])
    pd.testing.assert_frame_equal(scores, expected.reset_index(drop=True), check_dtype=False, rtol=0, atol=1e-5)


def test_the_command_the_function_pyfunc_and_the_server_agree(model, server, rows, expected, tmp_path):
    rows[["source", "target"]].to_csv(tmp_path / "pairs.csv", index=False)
    (tmp_path / "all.fasta").write_text("".join(f">{name}\n{text}\n" for name, text in TEXTS.items()))
    done = cli("predict", "models:/served@champion", "pairs.csv", "--sequences=all.fasta", "--out=s.tsv", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same(pd.read_csv(tmp_path / "s.tsv", sep="\t", keep_default_na=False), expected)
    assert_same(model.predict(rows), expected)
    assert_same(server(json=records(rows)), expected)
    assert_same(server(content=rows.to_csv(index=False), headers={"Content-Type": "text/csv"}), expected)
    assert_same(server(json={"inputs": rows[["source", "target"]][:9].to_dict("list")}), expected[:9])
    assert model.metadata.get_output_schema().input_names() == list(expected)


def test_a_request_may_give_the_expected_share(trained, server, rows, expected):
    rare = ppiscale.predict(trained, rows[:9][["source", "target"]], prevalence=0.01).to_pandas()
    odds = expected.score[:9] / (1 - expected.score[:9]) / 99  # validation's are even
    np.testing.assert_allclose(rare.score, odds / (1 + odds), rtol=1e-2)
    assert_same(server(json=records(rows[:9]) | {"params": {"prevalence": 0.01}}), rare)
    assert server(json=records(rows[:9]) | {"params": {"prevalence": 2}}).status_code == 400


def test_a_sequence_needs_no_id(model, rows, expected):
    bare = pd.DataFrame({end: rows[f"{end}_sequence"].fillna(rows[end]) for end in ("source", "target")})
    assert_same(model.predict(bare), expected.assign(**bare))
    both = rows.dropna()
    named = {"source": both.source_sequence, "target": both.target_sequence}
    assert_same(model.predict(both[["source_sequence", "target_sequence"]]), expected.loc[both.index].assign(**named))


def test_a_known_id_keeps_its_own_vector(model, rows, expected):
    assert_same(model.predict(rows[:5].assign(source_sequence=NEW)), expected[:5])


def test_eight_clients_each_get_their_own_answers(server, rows, expected):
    starts = [*range(0, len(rows), 2)] * 4
    bodies = {start: records(rows[start : start + 2]) for start in set(starts)}
    with ThreadPoolExecutor(8) as pool:
        for start, answer in zip(starts, pool.map(lambda start: server(json=bodies[start]), starts), strict=True):
            assert_same(answer, expected[start : start + 2])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "has no pairs"),
        ([{"a": "SYN0000", "b": "SYN0001"}], "has no pairs"),
        ([{"source": "SYN0000"}], "row 1: there is no `target`"),
        ([{"source": "SYN0000", "target": "SYN0001"}, {"source": " ", "target": "SYN0001"}], "row 2: there is no"),
        ([{"source": "SYN0000", "target": "syn0001"}], "does not know 'syn0001'"),
        ([{"source": "SYN0000", "target": "MKV1" * 5000}], "does not know 'MKV1"),
        ([{"source": "SYN0000", "target": 7157}], "does not know '7157'"),
        ([{"source": "SYN0000", "target": ["SYN0001"]}], "`target` holds a list"),
        ([{"source": "SYN0000", "target": "x", "target_sequence": "--"}], "does not know 'x'"),
        ([{"source": "SYN0000", "target": "x", "target_sequence": "MKV1"}], "row 1: the sequence of 'x' holds '1'"),
        ([{"source": "SYN0000", "target": "ACGT" * 9}], "holds DNA"),
        ([{"source": "x", "source_sequence": NEW, "target": "x", "target_sequence": NEW[1:]}], "two different"),
        ([{"source": "SYN0000", "target": "SYN0001"}] * 10_001, "10,001 pairs, and this server takes 10,000"),
        ([{"source": "SYN0000", "target": NEW[at:]} for at in range(6)], "6 new sequences, and this server takes 5"),
        ([{"source": "SYN0000", "target": "MKV" * 20_000}], "60,000 letters"),
        ("SYN0000", "must be a list of records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_400_and_the_server_goes_on(server, rows, expected, body, message):
    answer = server(json={"dataframe_records": body})
    assert answer.status_code == 400
    assert message in answer.json()["message"]
    assert len(answer.text) < 3000
    assert_same(server(json=records(rows[-2:])), expected[-2:])


def test_only_a_server_has_limits(model):
    assert len(model.predict(pairs_frame(*[("SYN0000", "SYN0001")] * 10_001))) == 10_001
    with pytest.raises(ppiscale.InputError, match="does not know 'x'"):
        model.predict(pairs_frame(("SYN0000", "x")))


def test_a_loaded_model_prepares_its_entities_and_opens_its_encoder_once(model, rows, monkeypatch):
    model.predict(rows)
    monkeypatch.setattr(lookup, "encoders_of", lambda spaces, files, settings: pytest.fail("again") if files else {})
    model.predict(rows)
    monkeypatch.setattr(Trained, "scorer", lambda *arguments: pytest.fail("again"))
    model.predict(rows[:9])


def test_a_model_without_sequences_says_so(register, degree):
    model = mlflow.pyfunc.load_model(register(degree, "plain"))
    assert model.metadata.get_input_schema().input_names() == ["source", "target"]
    with pytest.raises(ppiscale.InputError, match="trained without sequences"):
        model.predict(pairs_frame(("SYN0000", NEW)))


def test_a_package_holds_no_pickle_and_asks_no_index_for_ppiscale(package):
    kinds = {
        file.suffix for file in package.rglob("*") if file.is_file() and "code" not in file.relative_to(package).parts
    }
    assert kinds == {"", ".json", ".safetensors", ".txt", ".yaml"}
    assert not {"ppiscale", "+"} & set(re.findall(r"\w+|\+", (package / "requirements.txt").read_text()))
