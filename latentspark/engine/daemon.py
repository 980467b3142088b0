"""The process from which a local session forks its Python workers.

Spark puts zipped copies of pyspark first on a worker's path. Python cannot cache bytecode for
them, and Spark has it read their indexes again before every task, which takes longer than most
of our tasks do. A local worker has the installed pyspark, so it can do without them.
"""

import sys


def _is_spark_archive(entry: str) -> bool:
    name = entry.rsplit("/", 1)[-1]
    return name.startswith(("pyspark", "py4j", "spark-core")) and name.endswith((".zip", ".jar"))


if __name__ == "__main__":
    for archive in filter(_is_spark_archive, list(sys.path)):
        sys.path.remove(archive)
        sys.path_importer_cache.pop(archive, None)

    from pyspark.daemon import manager

    manager()
