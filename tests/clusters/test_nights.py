"""A nightly scan over Spark Connect, with everything on an object store."""

import json
import subprocess
import sys

from tests.clusters.conftest import KEYS, ROOT


def test_the_second_night_builds_on_the_first(environment, store):
    command = [sys.executable, "-m", "tests.clusters.nights", json.dumps(store), "s3a://data/bank"]
    environment = environment | {"SPARK_TESTING": "1"}  # which has Connect take any free port
    # A Connect server does not show its keys to a client, which needs its own.
    environment |= dict(
        zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), KEYS.values(), strict=True)
    )
    done = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr[-4000:]
    first, second = map(dict, json.loads(done.stdout.splitlines()[-1]))
    assert first["as_of"] == "2025-03-25T23:59:59.999999-04:00"
    assert (second["statistics"], second["proved_by"]) == ("reused", "files")
    assert min(second["new"], second["unchanged"], second["closed"]) > 0
    assert second["verdicts"] == len(first["ids"])
    assert len(set(first["ids"]) & set(second["ids"])) > 20
