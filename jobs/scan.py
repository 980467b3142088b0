"""spark-submit jobs/scan.py LEDGER --out DIR [the options of `latentspark scan`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["scan", *sys.argv[1:]])
