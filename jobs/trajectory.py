"""spark-submit jobs/trajectory.py MATRIX --out DIR [the options of `latentspark trajectory`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["trajectory", *sys.argv[1:]])
