"""A Bloom filter beside each neighbor list, which rules most missing pairs out in one read.

A search of a hub's list waits for memory at each of its last steps, and most searches find nothing.
The sieve has a word of 16 bits for each slot. A neighbor sets four bits of one word among its
node's, so shards' sieves join end to end as their lists do. About 1% of missing pairs pass.
"""

import numpy as np

from latentspark.graph.draws import mix
from latentspark.graph.kernels import inner_kernel, kernel


@inner_kernel
def sieve_key(node: int) -> int:
    """Return a node's four bits, and above them 31 bits that choose its word in any list."""
    hashed = int(np.int64(mix(np.uint64(node + 1)) >> np.uint64(1)))
    key = hashed >> 32 << 16
    for shift in range(0, 16, 4):
        key |= 1 << (hashed >> shift & 15)
    return key


@inner_kernel
def may_hold(sieve: np.ndarray, first_slot: int, n_slots: int, key: int) -> bool:
    """Say whether a list that is not empty may hold the node with this key."""
    return sieve[first_slot + ((key >> 16) * n_slots >> 31)] & key == key & 0xFFFF


@kernel
def make_sieve(indptr: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return the (n_slots,) uint16 sieve of some lists."""
    sieve = np.zeros(len(neighbors), np.uint16)
    for node in range(len(indptr) - 1):
        first, n_slots = indptr[node], indptr[node + 1] - indptr[node]
        for slot in range(first, first + n_slots):
            key = sieve_key(neighbors[slot])
            sieve[first + ((key >> 16) * n_slots >> 31)] |= key & 0xFFFF
    return sieve
