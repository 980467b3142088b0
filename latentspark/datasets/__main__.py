"""`python -m latentspark.datasets FOLDER` writes the files that the manual's examples name."""

import argparse
from pathlib import Path

from latentspark.datasets.examples import write_examples

parser = argparse.ArgumentParser(prog="python -m latentspark.datasets", description=__doc__)
parser.add_argument("folder", type=Path)
try:
    write_examples(parser.parse_args().folder)
except OSError as error:
    parser.error(str(error))
