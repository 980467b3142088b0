"""spark-submit jobs/tensor.py EDGES --out DIR [the options of `latentspark tensor`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["tensor", *sys.argv[1:]])
