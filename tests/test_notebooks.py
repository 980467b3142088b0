"""The notebooks, run on local Spark, find what was planted in their data."""

import runpy
from pathlib import Path

import pytest
from scipy.stats import spearmanr

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.fixture
def run(spark, tmp_path, monkeypatch):
    def run(name):
        assert (NOTEBOOKS / name).read_text().startswith("# Databricks notebook source\n")
        monkeypatch.chdir(tmp_path)
        return runpy.run_path(str(NOTEBOOKS / name))

    return run


def test_the_financial_scan(run):
    found = run("financial_scan.py")
    assert found["n_true"] >= 45
    assert found["case"].case_id in {row.case_id for row in found["second"].cases.collect()}
    assert found["news"].count() < found["second"].cases.where("q_value < 0.1").count()


def test_the_market_factors(run):
    found = run("market_factors.py")
    assert sorted(found["names"].values()) == sorted(set(found["sectors"].set))
    changes = found["changes"]
    assert set(changes.pair) == {"Banks and Energy"}
    assert ((changes.group_a == "2020") | (changes.group_b == "2020")).all()


def test_the_expression_chain(run):
    found = run("expression.py")
    cells = found["fates"].cells.toPandas().set_index("cell").loc[found["ids"]]
    assert spearmanr(cells.pseudotime, found["truth"].time).statistic > 0.8
    assert found["programs"].metrics["groups"] == 3
    regulators = {row.gene for row in found["regulators"].collect()}
    assert set() < {row.src for row in found["networks"].switches.collect()} <= regulators
