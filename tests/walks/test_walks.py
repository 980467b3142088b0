"""Walks against their exact laws."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import chi2

from latentspark.errors import InputError
from latentspark.walks import walk_graph

RANDOM = np.random.default_rng(0)
SRC, DST = RANDOM.choice(list("abcdefg"), (2, 22)).tolist()  # with loops and repeats
WEIGHT = RANDOM.choice([0, 0.5, 1, 4], 22).tolist()
TIMES = RANDOM.integers(0, 6, 22).tolist()
PAPERS = ["p1", "p1", "p2", "p3", "p1", "p2", "p3"], ["a", "b", "b", "c", "s", "t", "s"]
TYPES = ["author"] * 4 + ["subject"] * 3


def walks(*columns, **options):
    return walk_graph(*columns, **options)[0]["walks"].sort_by("walk")["nodes"].to_pylist()


def weights_by_node(weighted, directed, times=None):
    """Return {node: {(neighbor, time): weight}}."""
    lists = defaultdict(Counter)
    for src, dst, weight, time in zip(SRC, DST, WEIGHT, times or [0] * 22, strict=True):
        for near, far in [(src, dst), (dst, src)][: 2 - directed]:
            if near != far and (weight or not weighted):
                lists[near][far, time] = lists[near][far, time] + weight if weighted else 1
    return lists


def assert_law(seen, law):
    """Check counts of (state, outcome), given each state's weights for its outcomes."""
    statistic = freedom = 0
    for state, counts in seen.items():
        weights = law(state)
        assert set(counts) <= set(weights)
        scale = counts.total() / sum(weights.values())
        common = {to: w * scale for to, w in weights.items() if w * scale > 2}
        statistic += sum((counts[to] - mean) ** 2 / mean for to, mean in common.items())
        freedom += max(len(common) - 1, 0)
    assert freedom > 5
    assert chi2.sf(statistic, freedom) > 1e-4


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (0.1, 1), (30, 50), (1, 0.01)])
def test_steps_have_the_exact_probabilities(p, q, weighted, directed):
    lists = weights_by_node(weighted, directed)
    seen = defaultdict(Counter)
    options = {"p": p, "q": q, "directed": directed, "walks": 500, "length": 12}
    for walk in walks(SRC, DST, WEIGHT if weighted else None, **options):
        assert len(walk) == 12 or not lists[walk[-1]]
        for before, here, there in zip([None, *walk], walk, walk[1:], strict=False):
            seen[before, here][there] += 1

    def law(state):
        before, here = state
        bias = {to: 1 for to, _ in lists[before]} | {before: 1 / p}
        return {to: weight * bias.get(to, 1 / q) for (to, _), weight in lists[here].items()}

    assert_law(seen, law)


@pytest.mark.parametrize("weighted", [False, True])
def test_timed_walks_have_the_exact_probabilities(weighted):
    lists = weights_by_node(weighted, False, TIMES)

    def law(start):
        chances = Counter()

        def extend(walk, clock, chance):
            later = {step: w for step, w in lists[walk[-1]].items() if step[1] > clock}
            if len(walk) == 4 or not later:
                chances[walk] += chance
                return
            for (to, time), weight in later.items():
                extend((*walk, to), time, chance * weight / sum(later.values()))

        extend((start,), -1, 1)
        return chances

    seen = defaultdict(Counter)
    for walk in walks(SRC, DST, WEIGHT if weighted else None, times=TIMES, walks=3000, length=4):
        seen[walk[0]][tuple(walk)] += 1
    assert_law(seen, law)


@pytest.mark.parametrize("options", [{}, {"p": 0.5, "q": 2}, {"times": TIMES, "directed": True}])
def test_walks_depend_on_the_seed_and_not_on_partitions_or_row_order(options):
    first = walks(SRC, DST, WEIGHT, **options)
    turned = options | ({"times": TIMES[::-1]} if "times" in options else {})
    assert walks(SRC[::-1], DST[::-1], WEIGHT[::-1], partitions=5, **turned) == first
    assert walks(SRC, DST, WEIGHT, seed=1, **options) != first


@pytest.mark.parametrize("directed", [False, True])
def test_a_meta_path_goes_out_and_back_from_wherever_a_node_lies_on_it(directed):
    def kinds(metapath):
        found = walks(*PAPERS, types=TYPES, metapath=metapath, length=5, directed=directed)
        edges = {frozenset(edge) for edge in zip(*PAPERS, strict=True)}
        assert all(frozenset(step) in edges for walk in found for step in pairwise(walk))
        kind = {"p": "P", "a": "A", "b": "A", "c": "A", "s": "S", "t": "S"}
        return {"".join(kind[node[0]] for node in walk) for walk in found}

    assert kinds("author") == {"PAPAP", "APAPA", "S"}
    assert kinds(["author", "subject"]) == {"PAPAP", "APAPA", "PSPSP", "SPSPS"}
    assert kinds("~author,subject") == {"APSPA", "PSPAP", "SPAPS"}


def test_nodes_with_only_a_loop_or_a_zero_weight_have_their_walks():
    found = walks(["a", "b", "c"], ["a", "c", "d"], [1, 0, 2], walks=1, length=3)
    assert found == [["a"], ["b"], ["c", "d", "c"], ["d", "c", "d"]]


def test_a_hub_with_an_extreme_bias_is_quick():
    leaves = np.arange(1, 20_000)
    found = walks(0 * leaves, leaves, p=1e-6, q=1e6, walks=1, length=20)
    assert np.mean([walk[0] == walk[18] for walk in found]) > 0.999


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": TYPES, "metapath": "autor"}, "no edges of type 'autor'. Its types are: author,"),
        ({"metapath": "author"}, "no column of types"),
        ({"types": TYPES, "metapath": "author,subject", "directed": True}, "do not lead on"),
        ({"types": TYPES, "metapath": "author", "q": 2}, "--p and --q do not apply"),
        ({"weight": [-1] * 7}, "negative"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        walk_graph(*PAPERS, **options)


def test_times_may_be_dates_or_text():
    days = np.datetime64("2024-01-01") + np.array(TIMES)
    expected = walks(SRC, DST, times=TIMES)
    for times in (days, days.tolist(), [f"{day}T00:00:00Z" for day in days]):
        assert walks(SRC, DST, times=times) == expected
