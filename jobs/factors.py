"""spark-submit jobs/factors.py MATRIX --out DIR [the options of `latentspark factors`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["factors", *sys.argv[1:]])
