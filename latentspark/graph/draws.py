"""Counter-based randomness.

A draw is a hash of (seed, stream, counter). It does not depend on which task makes it or on
what was drawn before, so partitions, row order and retries never change a sample.
"""

import numpy as np

from latentspark.graph.kernels import inner_kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inner_kernel
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits with the SplitMix64 finalizer."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inner_kernel
def uniform(seed: int, stream: int, counter: int) -> float:
    """Return draw number `counter` of a stream, uniform on [0, 1)."""
    key = mix(mix(np.uint64(seed) + _GOLDEN) + np.uint64(stream) * _GOLDEN)
    bits = mix(key + np.uint64(counter) * _GOLDEN)
    return float(bits >> np.uint64(11)) / 2.0**53


@inner_kernel
def below(bound: int, seed: int, stream: int, counter: int) -> int:
    """Return draw number `counter` of a stream, uniform on 0 .. bound - 1."""
    return int(uniform(seed, stream, counter) * bound)
