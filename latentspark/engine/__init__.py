"""How work is spread: the session, work files, passes over blocks, graph shards and devices.

Only `session` and `spark` import pyspark. The rest also runs in a single process.
"""
