"""Each encoder beside a slow, obvious reference. All but ESM-2 8M are tiny random models of the real architecture."""

import json
import math
import os
import shutil
import subprocess
import sys
import threading
from collections import Counter
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import product

import numpy as np
import pytest
import sentencepiece
import tokenizers
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator
from safetensors.torch import load_file, save_file

from ppiscale import InputError
from ppiscale.data.sequences import read_sequences
from ppiscale.features.catalog import read_vectors
from ppiscale.features.encoders import choose_encoders, encoders_of, open_encoder
from ppiscale.features.encoders.batches import Batcher, equal_windows
from ppiscale.features.encoders.dnabert import alibi_slopes
from ppiscale.features.encoders.esm import Esm2
from ppiscale.features.entities import Space
from ppiscale.features.spaces import same_space
from ppiscale.settings.embedding import EmbedSettings

ESM = "facebook/esm2_t6_8M_UR50D"
RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}


def random_text(length, letters=RESIDUES):
    return "".join(np.random.default_rng(length).choice(list(letters), length))


def vectors(name, texts, molecule="protein", **settings):
    encoder = open_encoder(str(name), molecule, EmbedSettings(**settings))
    return encoder.embed([encoder.prepare(text, False) for text in texts], int)


def cosines(one, other):
    return (one * other).sum(axis=1) / np.linalg.norm(one, axis=1) / np.linalg.norm(other, axis=1)


@torch.no_grad()
def states(model, tokenizer, text):
    return model.eval()(**tokenizer(text, return_tensors="pt")).last_hidden_state[0, 1:-1].numpy()


def tiny_esm(folder, tokens=RESIDUES + "X", positions="rotary"):
    folder.mkdir(exist_ok=True)
    vocabulary = ["<cls>", "<pad>", "<eos>", "<unk>", *tokens, "<mask>"]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    tokenizer = transformers.EsmTokenizer(str(folder / "vocab.txt"))
    sizes = {"vocab_size": len(vocabulary), "pad_token_id": 1, "mask_token_id": len(vocabulary) - 1, **TINY}
    config = transformers.EsmConfig(position_embedding_type=positions, initializer_range=0.3, **sizes)
    torch.manual_seed(0)
    model = transformers.EsmForMaskedLM(config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.esm, tokenizer


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return folder, *tiny_esm(folder)


@given(st.integers(1, 40_000), st.integers(1, 1022))
def test_windows_cover_everything_once(length, longest):
    pieces = [range(length)[window] for window in equal_windows(length, longest)]
    assert [position for piece in pieces for position in piece] == list(range(length))
    assert len(pieces) == math.ceil(length / longest)
    assert max(map(len, pieces)) == math.ceil(length / len(pieces))


@pytest.fixture(params=[torch.float16, torch.bfloat16, torch.int8], ids=str)
def any_hardware(request, monkeypatch):
    if request.param == torch.int8 and not torch.cpu.get_capabilities().get("avx2"):
        pytest.skip("bytes are multiplied with AVX2")
    monkeypatch.setattr("ppiscale.features.encoders.loading._fast_type", lambda *_: request.param)
    return request.param


def test_esm2_agrees_with_transformers():
    model, tokenizer = transformers.EsmModel.from_pretrained(ESM), transformers.AutoTokenizer.from_pretrained(ESM)
    proteins = ["M", "MKUXBZOW", random_text(70), random_text(75), random_text(300), random_text(510)]
    expected = np.stack([states(model, tokenizer, protein).mean(axis=0) for protein in proteins])
    np.testing.assert_allclose(vectors(ESM, proteins, precision="float32"), expected, atol=1e-4)
    assert cosines(vectors(ESM, proteins), expected).min() > 0.9995


def test_the_arithmetic_of_other_hardware_is_close(any_hardware):
    lengths = (9, 30, 300, 510) if any_hardware == torch.int8 else (9, 30)  # Only bytes go by length.
    proteins = [random_text(length) for length in lengths]
    actual, expected = (vectors(ESM, proteins, precision=precision, device="cpu") for precision in ("auto", "float32"))
    assert not np.array_equal(actual, expected)
    assert cosines(actual, expected).min() > 0.9995


def test_a_vector_does_not_depend_on_its_neighbours():
    proteins = [random_text(length) for length in (40, 41, 45, 90, 500)]
    np.testing.assert_allclose(vectors(ESM, proteins)[1], vectors(ESM, proteins[1:2])[0], atol=1e-4)


@pytest.mark.parametrize("any_hardware", [torch.int8], indirect=True)
def test_bytes_are_the_same_when_a_lone_window_could_have_all_threads(any_hardware, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    encoder = open_encoder(ESM, "protein", EmbedSettings(device="cpu"))
    proteins = [random_text(length) for length in (3, 9, 14, 20, 28, 50, 201, 330)]
    alone = np.concatenate([encoder.embed([protein], int) for protein in proteins])
    np.testing.assert_array_equal(alone, encoder.embed(proteins, int))


def test_agrees_with_the_published_features(shared_data):
    texts = read_sequences(shared_data / "shs27k/protein.SHS27k.sequences.dictionary.tsv.gz").texts
    rows = [0, 1, next(row for row, text in enumerate(texts) if len(text) == 2302)]
    expected = read_vectors(shared_data / "features/shs27k.8m.parquet").take(rows)
    assert np.abs(vectors(ESM, [texts[row] for row in rows], precision="float32") - expected).mean(axis=1).max() < 2e-4


def test_titin_is_the_mean_of_all_its_windows_in_bounded_batches(tiny, monkeypatch):
    folder, model, tokenizer = tiny
    titin, sizes, real = random_text(34_350), [], Esm2.__call__
    monkeypatch.setattr(Esm2, "__call__", lambda self, *batch: sizes.append(batch[0].numel()) or real(self, *batch))
    windows = [states(model, tokenizer, " ".join(titin[at : at + 1011])) for at in range(0, 34_350, 1011)]
    actual = vectors(folder, [titin], precision="float32", device="cpu")
    np.testing.assert_allclose(actual[0], np.concatenate(windows).mean(axis=0, dtype="float64"), atol=1e-5)
    assert (len(sizes), max(sizes)) == (34, 1013)


@pytest.mark.parametrize("fail", [lambda: torch.empty(1 << 50), lambda: np.empty(1 << 50)], ids=["torch", "numpy"])
def test_a_batch_that_does_not_fit_shrinks(tiny, monkeypatch, caplog, fail):
    proteins, real, room = [random_text(length) for length in range(50, 62)], Batcher._sums, 200
    expected = vectors(tiny[0], proteins, precision="float32")
    monkeypatch.setattr(
        Batcher, "_sums", lambda self, batch: fail() if sum(map(len, batch)) > room else real(self, batch)
    )
    np.testing.assert_allclose(vectors(tiny[0], proteins, precision="float32"), expected, atol=1e-5)
    assert "Out of memory" in caplog.text
    room = 10
    with pytest.raises(InputError, match="One window does not fit"):
        vectors(tiny[0], proteins)


def test_esm_with_learned_positions(tmp_path):
    model, tokenizer = tiny_esm(tmp_path, positions="absolute")
    expected = [states(model, tokenizer, text).mean(axis=0) for text in ("MKTW", "MKTAYIAKQR")]
    np.testing.assert_allclose(vectors(tmp_path, ["MKTW", "MKTAYIAKQR"]), expected, atol=1e-5)


def test_saprot_with_and_without_structure(tmp_path):
    model, tokenizer = tiny_esm(tmp_path, map("".join, product(RESIDUES + "#", RESIDUES.lower() + "#")))
    expected = [states(model, tokenizer, text).mean(axis=0) for text in ("M#K###W#", "MdKvT#Wp")]
    np.testing.assert_allclose(vectors(tmp_path, ["mkUw", "MdKvT#Wp"], precision="float32"), expected, atol=1e-5)


def test_prostt5_from_the_files_its_makers_publish(tmp_path):
    corpus, special = [" ".join(RESIDUES + "X")] * 9, {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus), model_prefix=tmp_path / "spiece", vocab_size=24, model_type="word", **special
    )
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "spiece.model"))
    (tmp_path / "added_tokens.json").write_text('{"<AA2fold>": 24}')
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "T5Tokenizer", "extra_ids": 0}')
    config = transformers.T5Config(vocab_size=25, d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2)
    model = transformers.T5ForConditionalGeneration(config).eval()
    config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    for actual, text in zip(vectors(tmp_path, ["MKUW", "MKTAYIAK"]), ["MKXW", "MKTAYIAK"], strict=True):
        tokens = torch.tensor([[24, *pieces.encode(" ".join(text)), 1]])
        np.testing.assert_allclose(actual, model.encoder(tokens)[0][0, 1:-1].mean(0).detach(), atol=1e-5)


def test_chemberta_with_windows(tmp_path):
    vocabulary = {token: index for index, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"CNOc1()="])}
    tokenizer = transformers.RobertaTokenizer(vocab=vocabulary, merges=[])
    model = transformers.RobertaForMaskedLM(
        transformers.RobertaConfig(vocab_size=13, max_position_embeddings=14, **TINY)
    )
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    halves = [states(model.roberta, tokenizer, half) for half in ("CC(=O)Oc1c", "cccc1C(N)O")]
    expected = [states(model.roberta, tokenizer, "CCO").mean(axis=0), np.concatenate(halves).mean(axis=0)]
    np.testing.assert_allclose(vectors(tmp_path, ["CCO", "CC(=O)Oc1ccccc1C(N)O"], "smiles"), expected, atol=1e-5)


def test_dnabert2_runs_none_of_the_repositorys_code(tmp_path):
    tokens = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", *"ACGT", "GA"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({t: i for i, t in enumerate(tokens)}, [("G", "A")]))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"alibi_starting_size": 512, "layer_norm_eps": 1e-5, "auto_map": {"AutoModel": "bert_layers.BertModel"}}
    (tmp_path / "config.json").write_text(json.dumps(config | TINY | {"num_hidden_layers": 1}))
    (tmp_path / "bert_layers.py").write_text("raise SystemExit")
    torch.manual_seed(0)
    nn, attention = torch.nn, torch.nn.MultiheadAttention(16, 2)
    words, types, gated, out = nn.Embedding(9, 16), nn.Embedding(2, 16), nn.Linear(16, 64, False), nn.Linear(32, 16)
    norms = [nn.LayerNorm(16) for _ in range(3)]
    for parameter in (attention.in_proj_bias, *(p for norm in norms for p in norm.parameters())):
        nn.init.normal_(parameter)
    layer = {"attention.output.dense": attention.out_proj, "attention.output.LayerNorm": norms[1]}
    layer |= {"mlp.gated_layers": gated, "mlp.wo": out, "mlp.layernorm": norms[2]}
    parts = {f"encoder.layer.0.{name}": part for name, part in layer.items()} | {"embeddings.LayerNorm": norms[0]}
    parts |= {"embeddings.word_embeddings": words, "embeddings.token_type_embeddings": types}
    weights = {f"bert.{name}.{key}": value for name, part in parts.items() for key, value in part.state_dict().items()}
    for key in ("weight", "bias"):
        weights[f"bert.encoder.layer.0.attention.self.Wqkv.{key}"] = getattr(attention, f"in_proj_{key}").detach()
    torch.save(weights, tmp_path / "pytorch_model.bin")

    def reference(window):
        ids = torch.tensor([1, *tokenizer.encode(window).ids, 2])
        distance = (torch.arange(len(ids)) - torch.arange(len(ids))[:, None]).abs()
        x = norms[0](words(ids) + types.weight[0])
        x = norms[1](x + attention(x, x, x, attn_mask=torch.stack([-distance / 16, -distance / 256]))[0])
        return norms[2](x + out(nn.functional.gelu(gated(x)[:, :32]) * gated(x)[:, 32:]))[1:-1].detach()

    gene = random_text(1200, "ACGT")
    expected = [reference("GATTACA").mean(0), torch.cat([reference(gene[:600]), reference(gene[600:])]).mean(0)]
    np.testing.assert_allclose(vectors(tmp_path, ["gattaca", gene], "dna", batch_tokens=4096), expected, atol=1e-5)
    np.testing.assert_allclose(-alibi_slopes(12).log2(), [1, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5], atol=1e-6)


@pytest.mark.parametrize(("molecule", "letters"), [("dna", "ACGT"), ("protein", "MKW")])
def test_kmers_are_root_frequencies(molecule, letters):
    text = random_text(300, letters)
    counts = Counter(text[at : at + 3] for at in range(298))
    vector = vectors("kmers:3", [text], molecule)[0]
    np.testing.assert_allclose(np.sort(vector[vector > 0]) ** 2 * 298, sorted(counts.values()), rtol=1e-5)


def test_kmer_columns_never_change():
    assert vectors("kmers", ["MKTAYIA", "MK"]).nonzero()[1].tolist() == [30, 3911, 3895]
    assert vectors("kmers", ["AAAAACNAAAAAG"], "dna").nonzero()[1].tolist() == [1, 3]


def test_morgan_is_rdkits_whatever_the_spelling():
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    expected = list(generator.GetFingerprint(Chem.MolFromSmiles("Oc1ccccc1")))
    assert vectors("morgan", ["Oc1ccccc1", "C1=CC=CC=C1O"], "smiles").tolist() == [expected] * 2


def test_a_named_encoder_takes_its_molecule_and_the_other_gets_a_default():
    chosen = choose_encoders({"smiles": "d.smi", "protein": "p.fasta"}, EmbedSettings(encoder=ESM))
    assert [encoder.space.encoder for encoder in chosen.values()] == ["morgan:2:2048", ESM]


def test_vectors_that_only_borrow_an_encoders_name_cannot_be_made_again():
    with pytest.raises(InputError, match=r"\(width 16\).*gives .*\(width 320\)"):
        encoders_of((Space(ESM, 16),), {"protein": "p.fasta"}, EmbedSettings())


def test_a_folder_may_move_but_not_change(tiny, tmp_path):
    files, here = {"protein": "p.fasta"}, shutil.copytree(tiny[0], tmp_path / "here")
    original = open_encoder(str(here), "protein", EmbedSettings())
    assert encoders_of((original.space,), files, EmbedSettings())["protein"].space == original.space
    weights = load_file(here / "model.safetensors")
    save_file({name: tensor + 1 for name, tensor in weights.items()}, tmp_path / "new")
    (tmp_path / "new").replace(here / "model.safetensors")
    assert open_encoder(str(here), "protein", EmbedSettings()).cache_identity != original.cache_identity
    with pytest.raises(InputError, match="has changed"):
        encoders_of((original.space,), files, EmbedSettings())
    moved = encoders_of((original.space,), files, EmbedSettings(encoder=str(tiny[0])))["protein"]
    assert same_space(moved.space, original.space)


def test_the_hub_is_asked_under_a_timeout_of_years():
    class EmptyHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        changes = {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "0", "HF_HUB_ETAG_TIMEOUT": "1500000000", "no_proxy": "*"}
        program = "from ppiscale.features.encoders.checkpoint import Checkpoint; Checkpoint('lab/absent')"
        done = subprocess.run([sys.executable, "-c", program], env=os.environ | changes, capture_output=True, text=True)
        hub.shutdown()
    assert "could not be fetched" in done.stderr.splitlines()[-1]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_faulty_encoders(tiny, tmp_path):
    folder = shutil.copytree(tiny[0], tmp_path / "model")
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        vectors(folder, ["MK"], device="cuda:99")
    (folder / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(InputError, match="Cannot load"):
        vectors(folder, ["MK"])
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"holds no model\.safetensors"):
        vectors(folder, ["MK"])
    torch.save({"weight": Trap(tmp_path / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="Cannot load"):
        vectors(folder, ["MK"])
    assert not (tmp_path / "ran").exists()
    (folder / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(InputError, match="'gpt2' model"):
        vectors(folder, ["MK"])
    with pytest.raises(InputError, match="no encoder folder"):
        vectors(tmp_path / "absent", ["MK"])
    with pytest.raises(InputError, match="could not be fetched"):
        vectors("not a/valid/name", ["MK"])
