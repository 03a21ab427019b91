"""Backbones through `train` and `predict`: residues, structures, and other people's."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import ppiscale
from ppiscale.data.synthetic import generate
from ppiscale.features.lookup import find_proteins
from ppiscale.features.proteins import Wanted
from ppiscale.models import catalog
from ppiscale.scoring.trained import Trained
from ppiscale.settings.embedding import EmbedSettings
from ppiscale.settings.training import TrainSettings
from ppiscale.workflows.problem import Sources, prepare
from tests.models.planted import fold
from tests.pdb import structure_text
from tests.runs import QUICK, numbers_of, pairs_frame, random_features

BRIEF = QUICK | {"backbone.steps": 3, "backbone.pretraining_steps": 3, "backbone.residues": 64, "backbone.width": 16}
KMERS = BRIEF | {"embed.encoder": "kmers:2:64"}
DOCS = Path(__file__).parents[2] / "docs" / "backbones.md"


@pytest.fixture(scope="module")
def proteins(tmp_path_factory):
    """Edges, a FASTA file with UniProt's headers, and AlphaFold's files, which are named for accessions."""
    generated, folder = generate(60), tmp_path_factory.mktemp("proteins")
    (folder / "structures").mkdir()
    with (folder / "proteins.fasta").open("w") as fasta:
        for at, (name, letters) in enumerate(generated.sequences.to_pandas().to_numpy()):
            fasta.write(f">sp|Q{at:05}|X{at}_HUMAN A protein OS=Homo sapiens GN={name} PE=1\n{letters}\n")
            text = structure_text((letters, fold(len(letters), at % 2)), mmcif=at % 3 == 0)
            (folder / "structures" / f"AF-Q{at:05}-F1-model_v4.{'pdb' if at % 3 else 'cif'}").write_text(text)
    return generated, {"sequences": folder / "proteins.fasta", "structures": folder / "structures"}


def test_new_proteins_are_scored_from_their_structures(proteins, tmp_path):
    generated, files = proteins
    model = tmp_path / "model"
    metrics = ppiscale.train(generated.edges, **files, model="gearnet-like", out=model, set=KMERS)
    assert set(metrics["baselines"]) == {"degree", "sequence"}

    letters = generated.sequences["sequence"][1].as_py()
    (tmp_path / "new.fasta").write_text("".join(f">{name}\n{letters}\n" for name in ("TURNED", "UNFOLDED")))
    (tmp_path / "TURNED.pdb").write_text(structure_text((letters, 50 - fold(80, True)[:, [1, 0, 2]])))
    (tmp_path / "UNFOLDED.pdb").write_text(structure_text((letters, fold(80, False))))
    pairs = pairs_frame(*((name, "SYN0002") for name in ("SYN0001", "TURNED", "UNFOLDED")))
    trained = Trained.load(model)
    new, _ = find_proteins(
        np.array(["TURNED", "UNFOLDED"]),
        [tmp_path / "new.fasta"],
        EmbedSettings(),
        trained.features.spaces,
        Wanted("structures", tmp_path),
    )
    vectors = trained.model.vectors(trained.features + new)
    np.testing.assert_allclose(vectors[-2], vectors[list(trained.entities).index("SYN0001")], atol=1e-4)
    assert np.abs(vectors[-2] - vectors[-1]).max() > 0.05
    scores = numbers_of(ppiscale.predict(model, pairs, sequences=tmp_path / "new.fasta", structures=tmp_path))
    np.testing.assert_allclose(scores[:1], numbers_of(ppiscale.predict(model, pairs[:1])), atol=1e-6)
    assert np.isfinite(scores).all()
    screened = ppiscale.screen(model, ["SYN0002"], targets=tmp_path / "new.fasta", structures=tmp_path)
    np.testing.assert_allclose(numbers_of(screened.sort_by("target")), scores[1:], atol=1e-5)
    with pytest.raises(ppiscale.InputError, match="with --structures"):
        ppiscale.predict(model, pairs, sequences=tmp_path / "new.fasta")


def test_vectors_beside_sequences_serve_the_baselines_and_nothing_is_embedded(proteins, tmp_path):
    generated, files = proteins
    features = random_features(generated.sequences["id"].to_pylist(), 8, "some/unreachable-model")
    ppiscale.train(generated.edges, files["sequences"], features, model="dppi-like", out=tmp_path / "model", set=BRIEF)
    (tmp_path / "new.fasta").write_text(">NEW\nMKVLAAGIVGLLLAQW\n")
    pairs = pairs_frame(("NEW", "SYN0001"))
    assert ppiscale.predict(tmp_path / "model", pairs, sequences=tmp_path / "new.fasta").num_rows == 1
    with pytest.raises(ppiscale.InputError, match=r"does not know 'NEW'.*reads residues, not vectors"):
        ppiscale.predict(tmp_path / "model", pairs, features=random_features(["NEW"], 8, "some/unreachable-model"))


def test_missing_inputs_are_named_before_any_work(proteins, tmp_path, caplog):
    generated, files = proteins

    def prepared(model, sequences=(files["sequences"],), features=(), structures=None, **changes):
        sources = Sources(generated.edges, None, None, sequences, features, None, structures)
        return prepare(sources, TrainSettings.resolve(None, KMERS, changes, {"model": model}))

    with pytest.raises(ppiscale.InputError, match="residues of proteins, which --features do not hold"):
        prepared("pipr", (), [random_features(generated.sequences["id"].to_pylist(), 8, "any")])
    with pytest.raises(ppiscale.InputError, match="Give a folder of PDB or mmCIF files with --structures"):
        prepared("mape-ppi-like")

    folder = shutil.copytree(files["structures"], tmp_path / "structures")
    first, second, *others = sorted(folder.iterdir())
    for path in others[:30]:
        path.unlink()
    with pytest.raises(ppiscale.InputError, match=r"30 of 60 proteins have no structure.*embed\.max_missing=0\.5"):
        prepared("high-ppi-like", structures=folder)
    coordinates = prepared("high-ppi-like", structures=folder, **{"embed.max_missing": 0.5}).features.coordinates
    assert sum(each is None for each in coordinates) == 30
    assert "read by sequence alone" in caplog.text

    for path in first, second:
        shutil.copy(others[-1], path)
    with pytest.raises(ppiscale.InputError, match=f"{first.name} does not match.*Also at fault: '{second.name}'"):
        prepared("high-ppi-like", structures=folder, **{"embed.max_missing": 0.5})


def test_the_documented_backbone_by_registration_and_by_entry_point(proteins, tmp_path, monkeypatch):
    generated, files = proteins
    module, script = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)
    (tmp_path / "my_lab.py").write_text(module)
    generated.edges.to_pandas().to_csv(tmp_path / "edges.tsv", sep="\t", index=False)
    shutil.copy(files["sequences"], tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(catalog.REGISTERED, "composition", None)  # so that it is removed afterwards
    exec(script, {})
    assert json.loads(Path("model/metrics.json").read_text())["model"] == "composition"
    pairs = pairs_frame(("SYN0001", "SYN0002"))
    scores = ppiscale.predict("model", pairs)

    del catalog.REGISTERED["composition"], sys.modules["my_lab"]
    with pytest.raises(ppiscale.InputError, match=r"no model 'composition'.*install or register"):
        ppiscale.predict("model", pairs)
    with pytest.raises(ppiscale.InputError, match="no model 'my_lab:Composition'"):
        catalog.model_class("my_lab:Composition")
    assert "my_lab" not in sys.modules

    installed = tmp_path / "site" / "my_lab-1.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: my-lab\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[ppiscale.backbones]\ncomposition = my_lab:Composition\n")
    monkeypatch.syspath_prepend(installed.parent)
    assert ppiscale.predict("model", pairs) == scores


def test_the_table_of_systems_has_every_model():
    table = DOCS.read_text().partition("## Every system")[2]
    assert not [name for name in [*catalog.MODELS, *catalog.BACKBONES] if f"`{name}`" not in table]
