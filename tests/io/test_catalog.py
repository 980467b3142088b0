import pandas as pd
import pytest

import latentspark
from latentspark.errors import InputError

RING = pd.DataFrame({"src": list("abcd"), "dst": list("bcda")})


@pytest.fixture(scope="module")
def schema(spark):
    spark.sql("CREATE SCHEMA `graphs`")
    spark.createDataFrame(RING).write.format("delta").saveAsTable("graphs.ring")
    return "graphs"


def test_a_table_goes_in_and_tables_come_out_and_are_replaced(spark, schema):
    for n_walks in (3, 1):
        result = latentspark.sample_walks("graphs.ring", walks=n_walks, tables="graphs.my")
        stored = spark.table("spark_catalog.graphs.my_walks")
        assert sorted(stored.collect()) == sorted(result.walks.collect())
        assert stored.count() == 4 * n_walks


def test_a_table_of_the_users_own_is_never_replaced(spark, schema):
    spark.range(3).write.format("delta").saveAsTable("graphs.own_walks")
    with pytest.raises(InputError, match=r"graphs\.own_walks is not part of a result"):
        latentspark.sample_walks(RING, tables="graphs.own")
    assert spark.table("graphs.own_walks").count() == 3


@pytest.mark.parametrize(
    ("prefix", "message"),
    [("nowhere.my", "no schema nowhere"), ("a.b.c.d", "no schema"), ("x; DROP", "must be a name")],
)
def test_a_bad_prefix_is_refused_before_the_input_is_read(spark, prefix, message):
    with pytest.raises(InputError, match=message):
        latentspark.sample_walks("absent.csv", tables=prefix)
