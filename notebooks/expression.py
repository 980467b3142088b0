# Databricks notebook source
# MAGIC %md
# MAGIC # From a trajectory to factors to networks
# MAGIC
# MAGIC Order cells along a tree, find the programs of its branches, and see which links between
# MAGIC genes switch along it. Each job reads the table of the one before.
# MAGIC
# MAGIC It runs on a cluster that has latentspark (see docs/clusters.md), or on your
# MAGIC own machine as `python notebooks/expression.py`.

# COMMAND ----------

import os

import pandas as pd

import latentspark
from latentspark.datasets.cells import make_cells

spark = latentspark.start_session()  # on Databricks, the notebook's own

# Results and work files go here. On a cluster, every machine must reach it.
on_databricks = "DATABRICKS_RUNTIME_VERSION" in os.environ
folder = "/Volumes/main/default/latentspark" if on_databricks else "latentspark-notebooks"

# COMMAND ----------

# MAGIC %md
# MAGIC ## Counts
# MAGIC
# MAGIC These cells are generated on a fork. Yours may be a 10x folder, an `.h5ad` file or a table.

# COMMAND ----------

truth = make_cells(900, 80)
ids = pd.Index([f"cell{number}" for number in range(len(truth.values))], name="cell")
counts = pd.DataFrame(truth.values, ids).add_prefix("gene")
stages = pd.DataFrame({"stage": pd.Series(truth.early, ids).map({True: "early", False: "later"})})

# COMMAND ----------

# MAGIC %md
# MAGIC ## The trajectory
# MAGIC
# MAGIC The data cannot say which end comes first, so `root` names the earliest cells.

# COMMAND ----------

fates = latentspark.learn_trajectory(
    counts, cells=stages, root="stage=early", out=f"{folder}/fates"
)
fates

# COMMAND ----------

changing = fates.genes.where("q_value < 0.05").orderBy("p_value", "gene")
changing.show(10)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Programs, by branch
# MAGIC
# MAGIC The next two jobs take values as they are, so counts are first scaled for depth and logged.

# COMMAND ----------

depth = counts.sum(axis=1)
logged = counts.div(depth / depth.median(), axis=0).apply("log1p")
programs = latentspark.learn_factors(
    logged, groups=fates.cells, group_by="branch", rank=4, out=f"{folder}/programs"
)
programs

# COMMAND ----------

# MAGIC %md
# MAGIC ## Networks, along pseudotime
# MAGIC
# MAGIC Every cell gets a network, from the cells near it in time. `switches` has the links that
# MAGIC change most between early and late.

# COMMAND ----------

regulators = changing.select("gene").limit(15)
networks = latentspark.infer_network(
    logged,
    method="profiler",
    cells=fates.cells,
    modulator="pseudotime",
    regulators=regulators,
    out=f"{folder}/networks",
)
networks.switches.orderBy("change", ascending=False).show(10)
