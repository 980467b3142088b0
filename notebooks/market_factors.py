# Databricks notebook source
# MAGIC %md
# MAGIC # Market factors by year
# MAGIC
# MAGIC Find the few factors behind many stocks, and the years in which they move together.
# MAGIC
# MAGIC It runs on a cluster that has latentspark (see docs/clusters.md), or on your
# MAGIC own machine as `python notebooks/market_factors.py`.

# COMMAND ----------

import os

import latentspark
from latentspark.datasets import make_market

spark = latentspark.start_session()  # on Databricks, the notebook's own

# Results and work files go here. On a cluster, every machine must reach it.
on_databricks = "DATABRICKS_RUNTIME_VERSION" in os.environ
folder = "/Volumes/main/default/latentspark" if on_databricks else "latentspark-notebooks"

# COMMAND ----------

# MAGIC %md
# MAGIC ## Prices
# MAGIC
# MAGIC A row for each day and a column for each stock. These are generated: six sectors, of which
# MAGIC Banks and Energy move together in 2020 alone. A long table of `sample` (the day), `variable`
# MAGIC (the stock) and `value` does as well.

# COMMAND ----------

prices, sectors = make_market()
prices.iloc[:5, :8]

# COMMAND ----------

# MAGIC %md
# MAGIC ## Factors
# MAGIC
# MAGIC All years share the factors, and each has its own network among them. The sectors play no
# MAGIC part in the fit: they only name what it finds.

# COMMAND ----------

market = latentspark.learn_factors(
    prices, returns=True, period="year", rank=6, sets=sectors, out=f"{folder}/market"
)
market

# COMMAND ----------

market.factors.select("factor", "name", "share", "stability").orderBy("factor").show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## What changed, and when

# COMMAND ----------

names = dict(market.factors.select("factor", "name").collect())
changes = market.changes.where("q_value < 0.05").orderBy("q_value").toPandas()
changes["pair"] = [
    " and ".join(sorted(map(names.get, pair)))
    for pair in zip(changes.factor_a, changes.factor_b, strict=True)
]
print(changes[["pair", "kind", "group_a", "group_b", "q_value"]])

# COMMAND ----------

# MAGIC %md
# MAGIC ## The stocks' own network
# MAGIC
# MAGIC An edge is a dependency that no other stock accounts for.

# COMMAND ----------

stocks = latentspark.infer_network(prices, returns=True, out=f"{folder}/stocks")
stocks.edges.orderBy("weight", ascending=False).show(10)
