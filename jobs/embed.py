"""spark-submit jobs/embed.py EDGES --out DIR [the options of `latentspark embed`]"""

import sys

from latentspark.cli import main

if __name__ == "__main__":
    main(["embed", *sys.argv[1:]])
