"""How work is spread: the session, work files, passes over blocks, graph shards and devices.

`passes` and all that it builds on also run in a single process, with no pyspark.
"""
