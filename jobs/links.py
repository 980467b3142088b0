"""spark-submit jobs/links.py EDGES --out DIR [the options of `latentspark links`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["links", *sys.argv[1:]])
