"""Some nights over Spark Connect: `python -m tests.clusters.nights CONF_AS_JSON FOLDER`.

The ledger, the history and the investigators' files are all in the folder, which may be on S3.
Prints, as JSON, each night's metrics and the ids of its cases.
"""

import json
import sys

from pyspark.sql import SparkSession

import latentspark
from latentspark.datasets import make_bank
from latentspark.engine.locations import open_location
from latentspark.engine.session import _libraries
from latentspark.engine.stores import use_settings
from latentspark.io import history

ZONE = "America/New_York"


def run(conf, folder):
    use_settings({key.removeprefix("spark.hadoop."): value for key, value in conf.items()})
    conf |= _libraries(delta=True, s3=True) | {"spark.sql.session.timeZone": ZONE}
    conf |= {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.ui.enabled": "false"}
    with SparkSession.builder.remote("local[2]").config(map=conf).getOrCreate() as spark:
        print(json.dumps(two_nights(spark, folder)))


def two_nights(spark, folder):
    spark.conf.set("spark.sql.shuffle.partitions", 2)
    bank = make_bank(1000, n_rings=32).transfers
    bank = spark.createDataFrame(bank.assign(time=bank.time.dt.tz_localize("UTC"))).coalesce(1)
    history.FEW_ROWS, nights = 0, []

    def write(name, lines):
        system, path = open_location(f"{folder}/{name}")
        with system.open_output_stream(path) as stream:
            stream.write("".join(f"{line}\n" for line in lines).encode())

    def night(as_of, arrivals):
        bank.where(arrivals).write.format("delta").mode("append").save(f"{folder}/ledger")
        files = {name: f"{folder}/{name}.csv" for name in ("closed", "outcomes")}
        settings = {"out": f"{folder}/out", "history": f"{folder}/history", "lookback": "45d"}
        result = latentspark.scan_transfers(f"{folder}/ledger", as_of=as_of, **files, **settings)
        nights.append(result.metrics | {"ids": [case.case_id for case in result.cases.collect()]})
        return nights[-1]["ids"]

    write("closed.csv", [])
    write("outcomes.csv", ["case_id,verdict"])
    ids = night("2025-03-25", "time < '2025-03-26'")
    write("closed.csv", ids[:3])
    write("outcomes.csv", ["case_id,verdict", *(f"{id},{n < 12}" for n, id in enumerate(ids))])
    night("2025-04-01", "time >= '2025-03-26'")
    return nights


if __name__ == "__main__":
    run(json.loads(sys.argv[1]), sys.argv[2])
