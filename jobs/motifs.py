"""spark-submit jobs/motifs.py EDGES --out DIR [the options of `latentspark motifs`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["motifs", *sys.argv[1:]])
