"""spark-submit jobs/walks.py EDGES --out DIR [the options of `latentspark walks`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["walks", *sys.argv[1:]])
