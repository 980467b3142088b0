"""spark-submit jobs/classify.py EDGES --out DIR [the options of `latentspark classify`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["classify", *sys.argv[1:]])
