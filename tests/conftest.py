import os
from pathlib import Path

import pytest

from latentspark.datasets import make_bank


def pytest_collection_modifyitems(items):
    for item in items:
        if {"spark", "environment"} & set(getattr(item, "fixturenames", ())):
            item.add_marker("jvm")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from latentspark import start_session

    warehouse = {"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))}
    session = start_session(master="local[2]", conf=warehouse, delta=True, graphframes=True)
    yield session
    session.stop()


@pytest.fixture
def engine(spark):
    from latentspark.engine.spark import open_engine
    from latentspark.options import RunOptions

    with open_engine(spark, RunOptions()) as opened:
        yield opened


def public_data(name):
    if "LATENTSPARK_DATA" not in os.environ:
        pytest.skip("LATENTSPARK_DATA does not name the folder of public data")
    return Path(os.environ["LATENTSPARK_DATA"]) / name


@pytest.fixture(scope="session")
def ledgers():
    return public_data("transactions")


@pytest.fixture(scope="session")
def graphs():
    return public_data("graphs")


@pytest.fixture(scope="session")
def matrices():
    return public_data("matrices")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture(scope="session")
def bank():
    return make_bank(2000, n_rings=16, seed=11)
