"""Ray Data and the shard actors on two real nodes. test_services.py runs this, where only loopback exists."""

import os
import pickle
import shutil
import signal
import socket
from collections import Counter
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
import ray
from ray.cluster_utils import Cluster

from ppiscale import InputError, embed
from ppiscale.distributed.ray_data import mapped
from ppiscale.distributed.shards import served
from ppiscale.features import embedding
from ppiscale.features.encoders.pretrained import LanguageModel
from ppiscale.shards.dataset import Shards
from ppiscale.shards.store import Store
from ppiscale.workflows.shard import shard
from tests.shards.networks import assert_same_answers, flip_a_bit
from tests.workflows.test_embed import ESM

EXACT = {"embed.precision": "float32"}
NODE = {"num_cpus": 1, "object_store_memory": 2**27}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through test_services.py"
    nodes = Cluster(initialize_head=True, connect=True, head_node_args=NODE | {"include_dashboard": False})
    nodes.add_node(**NODE)
    yield nodes
    ray.shutdown()
    nodes.shutdown()


def inside(actors, function):
    return ray.get([actor.__ray_call__.remote(lambda _: function()) for actor in actors])


def test_ray_data_writes_the_same_files_as_one_process(multiplex, tmp_path):
    shards = shard(multiplex.edges, multiplex.features, out=tmp_path, workers=2, set=multiplex.settings)
    assert shards.about.files == multiplex.shards.about.files


def test_a_killed_task_is_repeated_and_bad_input_keeps_its_message(tmp_path):
    def work(number):
        if number == 1 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if number < 0:
            raise InputError("Too small.")
        return 2 * number

    assert list(mapped(work, range(4), 2)) == [0, 2, 4, 6]
    assert (tmp_path / "died").exists()
    with pytest.raises(InputError, match=r"^Too small\.$"):
        list(mapped(work, [-1], 2))


def test_workers_fill_the_embedding_cache():
    table = pa.table({"id": list("abcdef"), "sequence": ["MKT" + "LAVE"[at % 4] * at + "GIVEQCC" for at in range(6)]})
    with pytest.raises(InputError, match="has room for 2"):
        embed(table, ESM, workers=3)
    with patch.object(embedding, "_CHUNK_LETTERS", 20), patch.object(LanguageModel, "embed", None):
        shared, again = embed(table, ESM, workers=2, set=EXACT), embed(table, ESM, set=EXACT)
    assert shared.equals(again)
    alone = embed(table, ESM, set=EXACT | {"embed.cache": False})
    np.testing.assert_allclose(shared["embedding"].to_pylist(), alone["embedding"].to_pylist(), atol=1e-4)


def test_actors_are_spread_outlive_faults_and_name_damage(cluster, multiplex, tmp_path):
    shards = Shards(shutil.copytree(multiplex.shards.uri, tmp_path / "copy"))
    axes, everyone = np.random.default_rng(0).random((6, 4000)), np.arange(shards.about.entities)
    local = Store(multiplex.shards, encode := lambda features: features.vectors @ axes)  # too large for Ray to inline
    with served(shards, encode, hot_rows=50) as store:
        nodes = inside(store.actors, lambda: ray.get_runtime_context().get_node_id())
        assert sorted(Counter(nodes).values()) == [2, 2]
        assert_same_answers(pickle.loads(pickle.dumps(store)), local)
        store.features(everyone)
        with patch.object(store, "_ask", None):
            hubs = np.argsort(-shards.degree)[:20]
            np.testing.assert_array_equal(store.features(hubs).vectors, local.features(hubs).vectors)

        cluster.remove_node(cluster.worker_nodes.copy().pop(), allow_graceful=False)
        os.kill(inside(store.actors, os.getpid)[nodes.index(cluster.head_node.node_id)], signal.SIGKILL)
        assert_same_answers(store, local)
        np.testing.assert_allclose(store.codes(everyone), local.codes(everyone), rtol=2e-3)

        flip_a_bit(damaged := tmp_path / "copy" / "data" / "shard-0001" / "edges.arrow")
        os.kill(inside(store.actors, os.getpid)[1], signal.SIGKILL)
        with pytest.raises(InputError, match=f"^{damaged} is damaged"):
            store.sample(everyone, 0, [2], 0)
