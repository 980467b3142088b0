"""spark-submit jobs/features.py EDGES --out DIR [the options of `latentspark features`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["features", *sys.argv[1:]])
