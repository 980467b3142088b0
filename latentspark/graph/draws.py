"""Counter-based randomness.

A draw is a hash of (seed, stream, counter). It does not depend on which task makes it or on
what was drawn before, so partitions, row order and retries never change a sample.
"""

import numpy as np

from latentspark.graph.kernels import inner_kernel, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inner_kernel
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits with the SplitMix64 finalizer."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inner_kernel
def stream_key(seed: int, stream: int) -> np.uint64:
    """Return what all draws of a stream share, for a loop that makes many of them."""
    return mix(mix(np.uint64(seed) + _GOLDEN) + np.uint64(stream) * _GOLDEN)


@inner_kernel
def draw(key: np.uint64, counter: int) -> float:
    """Return draw number `counter` of the stream with this key, uniform on [0, 1)."""
    bits = mix(key + np.uint64(counter) * _GOLDEN)
    return float(np.int64(bits >> np.uint64(11))) / 2.0**53


@inner_kernel
def uniform(seed: int, stream: int, counter: int) -> float:
    """Return draw number `counter` of a stream, uniform on [0, 1)."""
    return draw(stream_key(seed, stream), counter)


@inner_kernel
def below(bound: int, seed: int, stream: int, counter: int) -> int:
    """Return draw number `counter` of a stream, uniform on 0 .. bound - 1."""
    return int(uniform(seed, stream, counter) * bound)


@kernel
def stream_keys(seed: int, streams: np.ndarray) -> np.ndarray:
    """Return the (n,) uint64 keys of (n,) int64 streams. They also serve as their hashes."""
    keys = np.empty(len(streams), np.uint64)
    for index in range(len(streams)):
        keys[index] = stream_key(seed, streams[index])
    return keys


@kernel
def text_keys(seed: int, indptr: np.ndarray, text: np.ndarray) -> np.ndarray:
    """Return a key for each of some packed texts, which does not depend on the other texts."""
    keys = np.empty(len(indptr) - 1, np.uint64)
    for index in range(len(keys)):
        key = stream_key(seed, 0)
        for place in range(indptr[index], indptr[index + 1]):
            key = mix(key + np.uint64(text[place]) + _GOLDEN)
        keys[index] = key
    return keys
