"""spark-submit jobs/network.py MATRIX --out DIR [the options of `latentspark network`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["network", *sys.argv[1:]])
