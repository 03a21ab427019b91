"""Shards in SeaweedFS, over S3. test_services.py runs this, where only loopback exists."""

import json
import pickle
import shutil
import socket
import subprocess
import time

import pytest
from pyarrow import fs

from ppiscale import InputError
from ppiscale.shards.dataset import Shards
from ppiscale.shards.store import Store
from ppiscale.workflows.shard import shard
from tests.shards.networks import assert_same_answers

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")
ENVIRONMENT = {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through test_services.py"
    folder = tmp_path_factory.mktemp("weed")
    user = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    options = ["-ip=127.0.0.1", "-dir=.", "-s3", "-s3.config=s3.json", "-master.peers=none", "-volume.max=30"]
    with (
        pytest.MonkeyPatch.context() as patch,
        subprocess.Popen(["weed", "server", *options], cwd=folder, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            for name, value in ENVIRONMENT.items():
                patch.setenv(name, value)
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", 8333)):
                        break
                time.sleep(0.2)
            files, _ = fs.FileSystem.from_uri("s3://networks?allow_bucket_creation=true")
            files.create_dir("networks")
            yield files
        finally:
            server.kill()


def test_the_same_shards_are_written_read_and_checked(s3, multiplex):
    def prepare():
        return shard(multiplex.edges, multiplex.features, out="s3://networks/small/", set=multiplex.settings)

    with s3.open_output_stream("networks/small/.partial-shards/of-a-killed-run/claimed"):
        pass
    shards = prepare()
    assert shards.about.files == multiplex.shards.about.files
    assert shards.folder.sizes().keys() == {"shards.json", *shards.about.files}
    assert_same_answers(pickle.loads(pickle.dumps(Store(shards))), Store(multiplex.shards))

    name = "data/shard-0002/vectors.arrow"
    with s3.open_output_stream(f"networks/small/{name}") as file:
        file.write(bytes(shards.about.files[name].size))
    with pytest.raises(InputError, match=f"s3://networks/small/{name} is damaged"):
        prepare()


def test_a_missing_place_and_wrong_credentials_are_named(s3, monkeypatch):
    with pytest.raises(InputError, match="s3://networks/nothing/ holds no finished shards"):
        Shards("s3://networks/nothing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(InputError, match="Cannot list s3://networks/small/"):
        Shards("s3://networks/small")
