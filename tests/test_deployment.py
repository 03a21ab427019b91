"""The files of cluster/ and docker/, read by their own tools. No container is started."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
SECRETS = ("RAY_AUTH_TOKEN", "POSTGRES_PASSWORD", "STORE_ACCESS_KEY", "STORE_SECRET_KEY")


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def parsed_ray_start(command):
    from ray.scripts.scripts import start

    return start.make_context("start", shlex.split(command.rpartition("ray start")[2])).params


def test_kuberay_has_a_token_and_the_autoscaler_understands_it():
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

    *_, cluster = yaml.safe_load_all((ROOT / "cluster" / "kuberay.yaml").read_text())
    spec, cluster["metadata"]["namespace"] = cluster["spec"], "default"
    groups = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
    assert (groups["gpu"]["resources"]["GPU"], groups["cpu"]["resources"]["CPU"]) == (1, 8)
    assert (spec["authOptions"]["mode"], spec["headGroupSpec"]["serviceType"]) == ("token", "ClusterIP")
    assert f"ray=={spec['rayVersion']}" in (ROOT / "constraints.txt").read_text().split()


def test_the_launcher_has_a_token_and_meets_rays_schema():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = yaml.safe_load((ROOT / "cluster" / "launcher.yaml").read_text())
    validate_config(prepare_config(config))
    assert config["auth_mode"] == "token"
    assert parsed_ray_start(config["head_start_ray_commands"][-1])["dashboard_host"] == "127.0.0.1"
    assert parsed_ray_start(config["worker_start_ray_commands"][-1])["address"] == "$RAY_HEAD_IP:6379"


def test_the_scripts_pass_shellcheck():
    subprocess.run([tool("shellcheck"), "cluster/slurm.sbatch", "docker/make-env"], cwd=ROOT, check=True)


def test_compose_needs_secrets_of_your_own_and_publishes_only_on_loopback(tmp_path):
    folder = shutil.copytree(ROOT / "docker", tmp_path / "docker", ignore=shutil.ignore_patterns(".env", "shared"))

    def config():
        command = [tool("docker-compose"), "--profile=gpu", "config", "--format=json"]
        environment = {name: value for name, value in os.environ.items() if name not in SECRETS}
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    assert "run docker/make-env first" in config().stderr
    subprocess.run([folder / "make-env"], check=True)
    written = (folder / ".env").read_text()
    subprocess.run([folder / "make-env"], check=True)
    assert (folder / ".env").read_text() == written
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    secrets = {name: re.search(f"^{name}=([0-9a-f]{{48}})$", written, re.MULTILINE)[1] for name in SECRETS}
    assert len(set(secrets.values())) == len(SECRETS)

    services = json.loads(config().stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    for name in ("head", "worker", "gpu-worker"):
        environment = services[name]["environment"]
        assert (environment["RAY_AUTH_MODE"], environment["RAY_AUTH_TOKEN"]) == ("token", secrets["RAY_AUTH_TOKEN"])
        assert parsed_ray_start(shlex.join(services[name]["command"]))["block"]
    targets = re.findall(r"^FROM \S+ AS (\w+)", (folder / "Dockerfile").read_text(), re.MULTILINE)
    assert {service["build"]["target"] for service in services.values() if "build" in service} < set(targets)
