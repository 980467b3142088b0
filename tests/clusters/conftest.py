"""Real servers on loopback: an S3 store, and a standalone master with two workers."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from pyarrow import fs

from benchmarks.inputs import write_inputs
from latentspark.engine import stores
from tests.clusters import jobs

ROOT = Path(__file__).parents[2]
KEYS = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "only-for-this-test"}


def without_java_frames(log):
    return "\n".join(line for line in log.splitlines() if not line.startswith("\tat "))[-6000:]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(address, is_ready=lambda _: True):
    for _ in range(600):
        with suppress(OSError), build_opener(ProxyHandler({})).open(address) as page:
            if is_ready(page):
                return
        time.sleep(0.2)
    pytest.fail(f"{address} did not come up")


@contextmanager
def server(command, folder, environment):
    folder.mkdir(exist_ok=True)
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """That of every process here. Executors write their logs under SPARK_HOME."""
    import pyspark

    home = tmp_path_factory.mktemp("spark")
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    (home / "RELEASE").touch()
    return {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture(scope="session")
def drive(environment):
    def drive(master, commands, conf=None, **plan):
        plan |= {"master": master, "commands": commands, "conf": conf or {}}
        command = [sys.executable, "-m", "tests.clusters.driver", json.dumps(plan, default=str)]
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, without_java_frames(done.stderr)
        return done.stdout

    return drive


@pytest.fixture(scope="session")
def expected(drive, inputs, tmp_path_factory):
    """The folder of every job's result on local Spark, with default settings."""
    out = tmp_path_factory.mktemp("expected")
    drive("local[2]", [[job, *jobs.arguments(job, inputs, out)] for job in jobs.JOBS])
    return out


@pytest.fixture(scope="session")
def store(environment, inputs, tmp_path_factory):
    """Spark's settings, with the only keys, for a store whose bucket `data` holds the inputs."""
    if not shutil.which("minio"):
        pytest.skip("there is no minio on the PATH")
    folder, address = tmp_path_factory.mktemp("store"), f"127.0.0.1:{free_port()}"
    quiet = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "HOME": str(folder)}
    command = ["minio", "server", "--quiet", "--address", address, "objects"]
    settings = {
        "fs.s3a.endpoint": f"http://{address}",
        "fs.s3a.path.style.access": "true",
        "fs.s3a.access.key": KEYS["MINIO_ROOT_USER"],
        "fs.s3a.secret.key": KEYS["MINIO_ROOT_PASSWORD"],
    }
    with server(command, folder, environment | KEYS | quiet), pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        wait_for(f"http://{address}/minio/health/cluster")
        user, password = KEYS.values()
        system = fs.S3FileSystem(
            access_key=user,
            secret_key=password,
            endpoint_override=f"http://{address}",
            region="us-east-1",
            allow_bucket_creation=True,
        )
        system.create_dir("data/inputs")
        fs.copy_files(str(inputs), "data/inputs", destination_filesystem=system)
        stores.use_settings(settings)
        yield {f"spark.hadoop.{key}": value for key, value in settings.items()}


@pytest.fixture(scope="session")
def can_mount():
    """Whether a process may be given mounts of its own."""
    trial = ["unshare", "--mount", "mount", "-t", "tmpfs", "none", "/tmp"]
    return (
        bool(shutil.which("unshare")) and not subprocess.run(trial, capture_output=True).returncode
    )


def with_own_disk(folder, size, command):
    """Return a command that runs with an empty disk of its own in place of a folder."""
    script = 'mount -t tmpfs -o "size=$1" none "$2" && shift 2 && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh", size, folder, *command]


@pytest.fixture(scope="session")
def drivers_disk(tmp_path_factory):
    """Where drivers run and keep their temporary files. If it can be, it is hidden from workers."""
    return tmp_path_factory.mktemp("driver")


@pytest.fixture(scope="session")
def standalone(environment, drivers_disk, can_mount, tmp_path_factory):
    """The master's address, and the folder that holds the workers' own folders."""
    folder, port, page = tmp_path_factory.mktemp("standalone"), free_port(), free_port()
    launch, address = f"{environment['SPARK_HOME']}/bin/spark-class", f"spark://127.0.0.1:{port}"
    no_rest = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
    master = [launch, "org.apache.spark.deploy.master.Master", "--host", "127.0.0.1"]
    master += ["--port", str(port), "--webui-port", str(page)]
    with ExitStack() as stack:
        stack.enter_context(server(master, folder / "master", environment | no_rest))
        wait_for(f"http://127.0.0.1:{page}/json/")
        for home in (folder / "worker-1", folder / "worker-2"):
            worker = [launch, "org.apache.spark.deploy.worker.Worker", "--host", "127.0.0.1"]
            worker += ["--webui-port", "0", "--cores", "1", "--memory", "2g", "-d", home, address]
            worker = with_own_disk(drivers_disk, "1m", worker) if can_mount else worker
            own = dict.fromkeys(("SPARK_LOCAL_DIRS", "TMPDIR", "XDG_CACHE_HOME"), str(home))
            stack.enter_context(server(worker, home, environment | own))
        wait_for(
            f"http://127.0.0.1:{page}/json/", lambda text: json.load(text)["aliveworkers"] == 2
        )
        yield address, folder
