"""Packaging. The version is read from the package, so that it is written once."""

import os
import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "latentspark/__init__.py").read_text())[0]
SPARK = [
    # These two name Delta's JAR, which is not built for every pair that pip would accept.
    "pyspark==4.3.0",
    "delta-spark==4.5.0",
    "graphframes-py>=0.12.3,<0.13",
]

setup(
    name="latentspark",
    version=VERSION,
    description="Spark jobs that find the few hidden structures behind huge graphs",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.12",  # that of Databricks Runtime 17.3 and 18; see .python-version
    packages=find_packages(include=["latentspark", "latentspark.*"]),
    package_data={"latentspark": ["py.typed", "*/templates/*"]},
    entry_points={"console_scripts": ["latentspark = latentspark.cli:main"]},
    # pip takes the latest of each. The least are low so that a platform can keep the ones it has.
    install_requires=[
        # A platform such as Databricks has its own, which must not be replaced.
        *([] if os.environ.get("LATENTSPARK_WITHOUT_SPARK") else SPARK),
        "duckdb>=1.4",
        "h5py>=3.11",
        "jinja2>=3.1",
        "numba>=0.61",
        "numpy>=2.0",
        "openpyxl>=3.1",
        "pandas>=2.2",
        "pyarrow>=18",
        "rich>=13",
        "scikit-learn>=1.10",
        "scipy>=1.13",
        "tensorly>=0.9",
        "threadpoolctl>=3.5",
        "torch>=2.4",
    ],
    extras_require={
        "dev": [
            "pyspark[connect]",
            "anndata>=0.12",
            "databricks-bundles>=1.22",
            "networkx>=3.7",
            "import-linter>=2.18",
            "mypy>=2.5",
            "pytest>=9.2",
            "pytest-xdist>=3.9",
            "pyyaml>=6",
            "ruff>=0.17",
        ],
        "benchmarks": [
            "ddrtree-python==0.1.6",
            "fastnode2vec==0.0.7",
            "gensim>=4.4",
            "gglasso>=0.3",
            "ndlearn==0.0.2",
            "scanpy>=1.11",
            "simpleppt==1.1.7",
            "snapml>=1.17",
        ],
    },
)
