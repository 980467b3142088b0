# Databricks notebook source
# MAGIC %md
# MAGIC # Rings in a ledger
# MAGIC
# MAGIC Scan a bank's transfers, read the evidence for a case, and scan again a week later.
# MAGIC
# MAGIC It runs on a cluster that has latentspark (see docs/clusters.md), or on your
# MAGIC own machine as `python notebooks/financial_scan.py`.

# COMMAND ----------

import os

import pandas as pd
from pyspark.sql import functions as sql

import latentspark
from latentspark.datasets import make_bank

spark = latentspark.start_session(delta=True)  # on Databricks, the notebook's own

# Results and work files go here. On a cluster, every machine must reach it.
on_databricks = "DATABRICKS_RUNTIME_VERSION" in os.environ
folder = "/Volumes/main/default/latentspark" if on_databricks else "latentspark-notebooks"

# COMMAND ----------

# MAGIC %md
# MAGIC ## The ledger
# MAGIC
# MAGIC This one is generated, with rings planted in it. Yours needs `src`, `dst` and `time`, as in
# MAGIC `transfers = spark.table("main.bank.transfers")`.

# COMMAND ----------

bank = make_bank(2000, n_rings=16)
transfers = spark.createDataFrame(bank.transfers)
last_day = bank.transfers.time.max().date()
transfers.show(5)

# COMMAND ----------

# MAGIC %md
# MAGIC ## The first scan
# MAGIC
# MAGIC `history` is a Delta table in which cases keep their ids from one scan to the next.

# COMMAND ----------

settings = {"out": f"{folder}/scan", "history": f"{folder}/history"}
first = latentspark.scan_transfers(transfers, as_of=str(last_day - pd.Timedelta("7D")), **settings)
first

# COMMAND ----------

# MAGIC %md
# MAGIC ## One case
# MAGIC
# MAGIC Each has a reason in words, its accounts with their roles, and the ledger's own rows.

# COMMAND ----------

(case,) = first.cases.where("rank = 1").collect()
print(case.typology, "-", case.reason)
is_case = sql.col("case_id") == case.case_id
first.members.where(is_case).show()
first.evidence.where(is_case).orderBy("time").show()

# COMMAND ----------

# MAGIC %md
# MAGIC ## A week later
# MAGIC
# MAGIC Investigators need only see what is new or has grown.

# COMMAND ----------

second = latentspark.scan_transfers(transfers, as_of=str(last_day), **settings)
news = second.cases.where("status <> 'unchanged' AND q_value < 0.1").orderBy("rank")
news.select("case_id", "status", "typology", "n_accounts", "amount").show()

# COMMAND ----------

# MAGIC %md
# MAGIC Since the rings were planted, the account scores can be checked.

# COMMAND ----------

planted = {*bank.truth.src, *bank.truth.dst}
top = second.accounts.orderBy(sql.desc("score"), "account").head(50)
n_true = sum(row.account in planted for row in top)
print(f"{n_true} of the top 50 accounts are in a planted ring.")
