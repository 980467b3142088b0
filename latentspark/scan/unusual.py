"""Latent motifs in the scan: each account's use of them, and the groups they cannot rebuild."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from latentspark.graph.adjacency import Adjacency, offsets, run_starts, take_lists
from latentspark.graph.patches import Layout
from latentspark.graph.walks import Walks, sample_paths, uniform_starts
from latentspark.motifs.coding import code_packed, code_patches
from latentspark.motifs.dictionary import Dictionary
from latentspark.motifs.model import Motifs, fit_motifs
from latentspark.scan.groups import LARGEST_GROUP, Groups, Ties, grow_groups, thin_groups, tie_slots
from latentspark.scan.significance import Tail, fit_tail

K = 6  # accounts in a patch
RANK = 12
N_PATCHES = 20_000  # half to learn from, half to measure the fit
MOST_WALKS = 16  # from one account, which takes one for each counterparty up to this
RARE = 0.95  # the quantile above which a patch is rare, in its chords or its error
LAYOUT = Layout(K, directed=True)
_CHORDS = LAYOUT.chords
_BATCH = 8192  # accounts at a time, so that their walks stay in the processor's cache


class MotifModel(NamedTuple):
    """A ledger's motifs, with their held-out relative error and the chord error that is rare."""

    motifs: Motifs
    patch_error: float
    rare_error: float


class Unusual(NamedTuple):
    """Groups, and the (n_groups,) share of their chords that the motifs leave unexplained."""

    members: np.ndarray
    periods: np.ndarray
    scores: np.ndarray
    unexplained: np.ndarray

    def take(self, chosen: np.ndarray) -> "Unusual":
        return Unusual(*(field[chosen] for field in self))


def sample_patches(
    graph: Adjacency, accounts: np.ndarray, walkers: range, window: int, seed: int
) -> np.ndarray:
    """Return the packed patches of some of the N_PATCHES walks, from among these accounts."""
    streams = -1 - np.arange(walkers.start, walkers.stop)  # apart from the accounts' own walks
    starts = accounts[uniform_starts(len(accounts), streams, seed)]
    return LAYOUT.pack(graph, sample_paths(graph, starts, streams, K, window, seed))


def fit_model(seed: int, packed: np.ndarray, device: str) -> MotifModel:
    """Learn the motifs on half of the patches, and see how they rebuild the other half."""
    # Without the densest patches, or a few cliques would earn a motif and pass for ordinary.
    n_chords = LAYOUT.unpack(packed[::2])[:, _CHORDS].sum(axis=1)
    ordinary = packed[::2][n_chords <= np.quantile(n_chords, RARE)]
    motifs = fit_motifs(LAYOUT, RANK, seed, ordinary, device)
    held_out = code_patches(LAYOUT.unpack(packed[1::2]), motifs.dictionary)
    rare_error = float(np.quantile(held_out.squared_error(_CHORDS), RARE))
    return MotifModel(motifs, held_out.relative_error(), rare_error)


def _own_walks(
    graph: Adjacency, nodes: np.ndarray, accounts: np.ndarray, window: int, seed: int
) -> tuple[Walks, np.ndarray]:
    """Walk from nodes, on their accounts' streams; return the walks and each node's bounds."""
    bounds = offsets(np.minimum(graph.indptr[nodes + 1] - graph.indptr[nodes], MOST_WALKS))
    counts = np.diff(bounds)
    streams = np.repeat(accounts * MOST_WALKS - bounds[:-1], counts) + np.arange(bounds[-1])
    return sample_paths(graph, np.repeat(nodes, counts), streams, K, window, seed), bounds


def survey_accounts(
    ties: Ties, accounts: range, model: MotifModel, window: int, seed: int
) -> tuple[np.ndarray, Unusual]:
    """Code the walks from some accounts, and grow a group from each one's worst, if it is rare.

    Returns
    -------
    features : (n_accounts, 1 + RANK) float32
        The mean squared error of the account's patches, then its mean code for each motif.
    groups
    """
    features, found = [], []
    for start in range(accounts.start, accounts.stop, _BATCH):
        batch = np.arange(start, min(start + _BATCH, accounts.stop))
        walks, bounds = _own_walks(ties.graph, batch, batch, window, seed)
        coded, which = code_packed(LAYOUT.pack(ties.graph, walks), LAYOUT, model.motifs.dictionary)
        counts = np.diff(bounds)
        mean = csr_array((np.repeat(np.float32(1 / counts), counts), which, bounds))
        features.append(mean @ np.column_stack([coded.squared_error(), coded.codes]))

        has_chord = coded.patches[:, _CHORDS].any(axis=1)
        errors = (coded.squared_error(_CHORDS) * has_chord)[which]
        worst = np.repeat(np.maximum.reduceat(errors, bounds[:-1]), counts)
        rare = np.flatnonzero((errors == worst) & (errors > model.rare_error))
        rare = rare[run_starts(walks.nodes[rare, 0])]
        groups = grow_groups(ties, walks.take(rare))
        groups = Groups(*(field[groups.scores > 0] for field in groups))
        unexplained = _unexplained(ties, groups, model.motifs.dictionary, seed)
        found.append(Unusual(*groups[:2], groups.scores * unexplained, unexplained))
    return np.concatenate(features), join_groups(found)


def _unexplained(ties: Ties, groups: Groups, dictionary: Dictionary, seed: int) -> np.ndarray:
    """Walk inside each group, on its ties alone, and see how much of its chords is rebuilt."""
    group, one, other, slots = tie_slots(ties, groups).T
    apart = Adjacency(  # every group's own copy of its accounts
        offsets(np.bincount(group * LARGEST_GROUP + one, minlength=groups.members.size)),
        (group * LARGEST_GROUP + other).astype(np.int32),
        ties.graph.arcs[slots],
    )
    nodes = np.flatnonzero(groups.members >= 0)
    walks, _ = _own_walks(apart, nodes, groups.members.ravel()[nodes].astype(np.int64), 0, seed)
    coded, which = code_packed(LAYOUT.pack(apart, walks), LAYOUT, dictionary)
    owner, n_groups = walks.nodes[:, 0] // LARGEST_GROUP, len(groups.scores)
    error = np.bincount(owner, coded.squared_error(_CHORDS)[which], n_groups)
    chords = np.bincount(owner, coded.patches[:, _CHORDS].sum(axis=1)[which], n_groups)
    return np.where(chords > 0, np.minimum(error / np.maximum(chords, 1), 1), 0)


def join_groups(parts: list[Unusual]) -> Unusual:
    return Unusual(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def distinct_groups(groups: Unusual) -> Unusual:
    """Keep groups best first, but none that has two accounts in common with one already kept."""
    return groups.take(thin_groups(groups.members, np.argsort(-groups.scores, kind="stable")))


def on_ring_scale(groups: Unusual, n_accounts: int, rings: Tail) -> Unusual:
    """Give each group the score of a ring that ordinary traffic would match as seldom.

    The groups have a tail of their own. A kind of group is ordinary only if there is about one
    for every hundred accounts, so a shorter list is filled up with zeros.
    """
    padded = np.pad(groups.scores, (0, max(0, max(n_accounts // 100, 20) - len(groups.scores))))
    log_expected = fit_tail(padded, scales=(4.0, 8.0)).expected(groups.scores)
    # Twenty times the expected count: a few ordinary groups must not crowd out marginal rings.
    return groups._replace(scores=rings.score_at(log_expected + np.log(20)))


def busiest_period(
    time_indptr: np.ndarray, times: np.ndarray, slots: np.ndarray, window: int
) -> tuple[int, int]:
    """Return the first and last time in the latest window with most transfers on some slots."""
    moments = np.sort(times[take_lists(time_indptr, slots)[1]])
    ends = np.searchsorted(moments, moments + window, side="right")
    counts = ends - np.arange(len(moments))
    start = np.flatnonzero(counts == counts.max())[-1]
    return int(moments[start]), int(moments[ends[start] - 1])
