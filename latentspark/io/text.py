"""Files that pass through the driver: their bytes, and those as text."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from latentspark.errors import InputError, public_address
from latentspark.io.files import CODECS, Files

# Text up to these sizes on disk passes through the driver, which works out its dialect.
MOST_LOCAL_TEXT = 4 * 2**30
MOST_REMOTE_TEXT = 128 * 2**20


def fits_the_driver(files: Files) -> bool:
    return sum(files.sizes.values()) <= (MOST_LOCAL_TEXT if files.is_here else MOST_REMOTE_TEXT)


def open_files(files: Files, spark: SparkSession) -> Iterator[tuple[str, str, pa.NativeFile]]:
    """Yield each file, its name for messages, and its decompressed bytes."""
    contents: dict[str, Any] = {file: file for file in files.sizes}
    if contents and not files.is_here:
        fetched = spark.read.format("binaryFile").load(list(contents)).collect()
        contents = dict(sorted((file.path, pa.py_buffer(file.content)) for file in fetched))
    for file, content in contents.items():
        with pa.input_stream(content, CODECS.get(os.path.splitext(file.lower())[1])) as stream:
            yield file, public_address(files.source if len(contents) == 1 else file), stream


@contextmanager
def decoding(name: str, encoding: str) -> Iterator[None]:
    """Turn a failure to read a file as text into one message."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{name} is not valid {encoding} text. Give its encoding with --encoding "
            "(cp1252 or utf-16, for example), or save it as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error}. Check that the file is whole.") from None
