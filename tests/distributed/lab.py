"""A Ray cluster of three nodes on one machine, with MLflow on PostgreSQL, and ways to break them.

Each node has its own network, processes and temporary files. They meet on a bridge with no route out, and share a
disk. All of it lives in the namespaces that `enclosed` makes, and ends with them.
"""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil

from ppiscale.training.checkpoint import Checkpoint

PROGRAMS = Path(sys.executable).parent
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
DATABASE, MLFLOW = "postgresql+psycopg2://postgres@/postgres?host=/run/postgres", "http://127.0.0.1:5000"
JOBS, HEAD = "http://127.0.0.1:8265", "10.77.0.1"
DISK = Path("/run/shared")
OWN_PROCESSES = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
PATIENCE = 1500  # seconds
# Three nodes start slowly on two busy cores.
RAY_TIMEOUTS = [
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S",
    "RAY_worker_register_timeout_seconds",
]


def lacking():
    """Why there can be no lab here, if so."""
    if os.geteuid() or not (POSTGRES and shutil.which("ip") and shutil.which("nsenter")):
        return "a cluster in namespaces needs root, iproute2 and Debian's postgresql"
    probe = "ip link add name hub type bridge && ip link add name v type veth && mount -t tmpfs none /run"
    if subprocess.run([*OWN_PROCESSES, "--net", "sh", "-c", probe], capture_output=True).returncode:
        return "this system does not allow bridges or mounts in a namespace"
    return None


def enclosed(*command):
    return [*OWN_PROCESSES, *map(str, command)]


def sh(*command, **options):
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)


def until(condition, what, pause=0.2):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=60):
        return True
    return False


class Lab:
    def __init__(self, folder):
        """`folder` receives the logs."""
        assert os.getpid() == 1, "only inside `enclosed`"
        assert set(psutil.net_if_addrs()) <= {"lo"}, "only where there is no network"
        self.folder, self.nodes = folder, {}
        sh("mount", "-t", "tmpfs", "-o", "mode=755", "none", "/run")
        DISK.mkdir()
        sh("mount", "-t", "tmpfs", "-o", "size=1g", "none", DISK)
        os.environ |= {
            "PATH": f"{PROGRAMS}:{os.environ['PATH']}",
            "PPISCALE_RUNS": str(DISK),
            "PPISCALE_MLFLOW_WAIT": str(PATIENCE),
            "MLFLOW_TRACKING_URI": MLFLOW,
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": "/run/node",
            "GLOO_SOCKET_IFNAME": "eth0",  # the host name is no node's
            "OMP_NUM_THREADS": "1",
        }
        os.environ |= dict.fromkeys(RAY_TIMEOUTS, str(PATIENCE))
        self._start_ray()
        self._start_postgres()
        self.start_mlflow()
        until(lambda: answers(f"{MLFLOW}/health"), "MLflow")

    def start_mlflow(self):
        store = [f"--backend-store-uri={DATABASE}", f"--artifacts-destination={self.folder}/artifacts"]
        self._mlflow = self._spawn("mlflow", *OWN_PROCESSES, "mlflow", "server", *store, "--workers=1")

    def stop_mlflow(self):
        self._mlflow.kill()
        until(lambda: not answers(f"{MLFLOW}/health"), "MLflow to stop")

    def query(self, sql):
        command = [POSTGRES / "psql", "-h", "/run/postgres", "-U", "postgres", "-Atc", sql]
        return subprocess.check_output(command, text=True).split()

    def submit(self, *arguments):
        return self._spawn("job", "ray", "job", "submit", f"--address={JOBS}", "--", "ppiscale", "run", *arguments)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def running(self, title):
        """Each process whose command line has `title`, and its node: 1 is the head."""
        found = {}
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if title in " ".join(process.cmdline()):
                    above = {each.pid for each in process.parents()}
                    found[process] = next((at for at, node in self.nodes.items() if node.pid in above), 1)
        return found

    def workers(self):
        return self.running("ray::RayTrainWorker")

    def _spawn(self, name, *command, **options):
        with (self.folder / f"{name}.log").open("a") as log:
            return subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)

    def _start_postgres(self):
        (home := Path("/run/postgres")).mkdir()
        shutil.chown(home, "postgres")
        sh(
            POSTGRES / "initdb",
            "--no-sync",
            "--auth=trust",
            "--locale=C",
            "-E",
            "UTF8",
            home / "data",
            user="postgres",
            cwd="/",
        )
        only_socket = f"-k {home} -c listen_addresses="
        sh(
            POSTGRES / "pg_ctl",
            "start",
            "-t",
            PATIENCE,
            "-D",
            home / "data",
            "-o",
            only_socket,
            user="postgres",
            cwd="/",
        )

    def _start_ray(self):
        def own_files(node):
            (self.folder / f"node-{node}").mkdir()
            return f"mkdir -p /run/node && mount --bind {self.folder}/node-{node} /run/node"

        start = f"ray start --num-cpus=1 --object-store-memory={2**28} --disable-usage-stats"
        bridge = f"ip link add name eth0 type bridge; ip address add {HEAD}/24 dev eth0; ip link set eth0 up"
        sh("sh", "-ec", f"{bridge}; {own_files(1)}")
        assert not self._spawn("head", *start.split(), "--head", f"--node-ip-address={HEAD}").wait(), self.log("head")
        sh("sh", "-ec", "touch /run/head; mount --bind /proc/self/ns/net /run/head")
        for at in (2, 3):
            join = f"{start} --address={HEAD}:6379 --node-ip-address=10.77.0.{at}"  # which gives up after 30 s
            script = f"""{own_files(at)}; ip link set lo up
                ip link add name eth0 type veth peer name to-{at}; ip link set to-{at} netns /run/head
                nsenter --net=/run/head ip link set to-{at} master eth0 up
                ip address add 10.77.0.{at}/24 dev eth0; ip link set eth0 up
                {join} || {join}; touch /run/up-{at}; sleep infinity"""
            self.nodes[at] = self._spawn(f"node-{at}", *OWN_PROCESSES, "--net", "sh", "-ec", script)
            until(lambda at=at: Path(f"/run/up-{at}").exists() or self.nodes[at].poll() is not None, "a node")
            assert self.nodes[at].poll() is None, self.log(f"node-{at}")


class Faults:
    """Each is a method, and strikes a job that is training the teacher."""

    def __init__(self, lab, arguments, out):
        self.lab, self.arguments, self.out = lab, arguments, out
        self.checkpoint = out / ".unfinished" / "checkpoints" / "model" / "teacher.safetensors"
        self.job = lab.submit(*arguments)

    def run(self, names):
        """Injects the faults in turn, each once training has got past the last, and waits for the job to succeed."""
        for name in names:
            before = self._step()
            until(lambda before=before: self._alive() and self._step() > before, f"a step after {before}")
            assert not Checkpoint.load(self.checkpoint).progress.done, f"the teacher finished before the fault {name}"
            print(f"{name} at step {self._step()}; workers on nodes {sorted(self.lab.workers().values())}", flush=True)
            getattr(self, name)()
        assert self.job.wait() == 0, self.lab.log("job")

    def actor(self):
        next(iter(self.lab.running("ray::Shard"))).kill()

    def worker(self):
        victim, *others = self.lab.workers()
        victim.kill()
        self._gone(others)

    def writing(self):
        """Freezes the workers until they are caught with a checkpoint half written, and kills them."""
        workers, parts = list(self.lab.workers()), self.checkpoint.with_suffix(".parts")

        def caught():
            if not any(parts.glob(".partial-*")):
                return not self._alive()
            for each in workers:
                each.suspend()
            time.sleep(0.5)
            half_written = any(parts.glob(".partial-*"))
            for each in workers:
                each.send_signal(signal.SIGKILL if half_written else signal.SIGCONT)
            return half_written

        until(caught, "a checkpoint to be written", pause=0.0005)

    def node(self):
        workers = self.lab.workers()
        self.lab.nodes[max(workers.values())].kill()
        self._gone(workers)

    def driver(self):
        workers = self.lab.workers()
        next(iter(self.lab.running("bin/ppiscale run"))).kill()
        self._gone(workers)
        self._submit_again()

    def disk(self):
        with suppress(OSError), (DISK / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(2**20))
        self.job.wait()
        assert "No space left on device" in self.lab.log("job")
        (DISK / "ballast").unlink()
        self._submit_again()

    def mlflow(self):
        """Down until the job has finished its work and has tried to log it. The last fault."""
        self.lab.stop_mlflow()
        until(lambda: self._alive() and "MLflow does not answer" in self.lab.log("job"), "the job to miss MLflow")
        self.lab.start_mlflow()

    def _submit_again(self):
        assert self.job.wait() != 0
        assert not (self.out / "manifest.json").exists()
        Checkpoint.load(self.checkpoint).verify()
        self.job = self.lab.submit(*self.arguments)

    def _gone(self, processes):
        until(lambda: not set(processes) & set(self.lab.workers()), "Ray to stop the workers")

    def _step(self):
        return Checkpoint.load(self.checkpoint).progress.step if self.checkpoint.exists() else 0

    def _alive(self):
        assert self.job.poll() is None, self.lab.log("job")
        return True
