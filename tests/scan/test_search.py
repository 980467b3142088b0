"""The ring kernels, against slow and obvious versions."""

import math
from collections import Counter
from itertools import groupby, pairwise

import numpy as np
import pytest
from scipy.stats import nbinom

from latentspark.graph.adjacency import offsets
from latentspark.scan.amounts import band
from latentspark.scan.cases import best_first, form_cases, overlap_groups, select
from latentspark.scan.growth import grow
from latentspark.scan.mass_fans import MOST_LINKS, find_mass_fans, without_mass_fans
from latentspark.scan.null import count_links, fit_null
from latentspark.scan.pairs import LINK, SURGE
from latentspark.scan.score import LEAST_NOVELTY, new_search, score
from latentspark.scan.seeds import find_seeds, leading_seeds
from latentspark.scan.significance import fit_tail, q_values

WINDOW = 30


def search_of(src, dst, time, kind, n_accounts, amount=0, stir=0):
    links = np.zeros(len(src), LINK)
    links["src"], links["dst"], links["kind"] = src, dst, kind
    links["time"] = links["until"] = links["tick"] = time
    links["amount"], links["stir"] = amount, stir
    sides = np.concatenate([2 * links["src"], 2 * links["dst"] + 1])
    lengths = np.bincount(sides, minlength=2 * n_accounts)
    peers = np.zeros(2 * n_accounts, np.int16)
    null = fit_null(
        count_links(lengths, peers, np.ones(n_accounts, bool), links, np.zeros(len(src), LINK), 200)
    )
    listed = np.tile(links, 2)[np.lexsort((np.tile(links["time"], 2), sides))]
    return new_search(offsets(lengths), listed, peers, null, WINDOW)


def random_search(seed, n_accounts=60, n_links=200):
    random = np.random.default_rng(seed)
    pairs = np.column_stack(np.triu_indices(n_accounts, 1))
    src, dst = random.permuted(random.choice(pairs, n_links, replace=False), axis=1).T
    kind = random.choice([0, 1, 2, 3, SURGE], n_links, p=[0.5, 0.1, 0.1, 0.1, 0.2])
    amount, stir = (
        random.choice([0, 30, 95, 100, 200, 900], n_links),
        random.integers(9, size=n_links),
    )
    return search_of(src, dst, random.integers(60, size=n_links), kind, n_accounts, amount, stir)


def numbers(search):
    lengths = np.diff(search.indptr)
    return np.flatnonzero(np.repeat(np.arange(len(lengths)) % 2 == 0, lengths))


def each(matches):
    return [matches.links[start:stop] for start, stop in pairwise(matches.indptr)]


def log_factorial(count):
    return math.lgamma(count + 1)


def block(cells, filled):
    return math.log(math.comb(cells, filled) * (cells + 1))


def naive_shape(links):
    k = len(links)
    payers, payees = {link[0] for link in links}, {link[1] for link in links}
    sources, middle, sinks = payers - payees, payers & payees, payees - payers

    def times(one, other):
        return [time for src, dst, time in links if src in one and dst in other]

    entering, leaving = times(sources, middle), times(middle, sinks)
    a, b, c = len(sources), len(middle), len(sinks)
    shape = log_factorial(a) + log_factorial(b) + log_factorial(c)
    shape -= block(a * b, len(entering)) + block(b * c, len(leaving))
    for cells, filled in ((a * c, times(sources, sinks)), (b * (b - 1), times(middle, middle))):
        shape -= block(cells, len(filled)) if filled else 0
    if entering and leaving:
        shape -= math.log(2)
        if (turn := max(entering)) <= min(leaving):
            shape += math.log(math.comb(len(entering + leaving), len(entering)))
            shape -= math.log(math.comb((entering + leaving).count(turn), entering.count(turn)))
    if len(payers) == len(payees) == k:
        following = {link[0]: link for link in links}
        for start in sources or payers:
            line = [following[start]]
            while line[-1][1] in following and line[-1][1] != start:
                line.append(following[line[-1][1]])
            if len(line) == k:
                hops = [link[2] for link in line]
                ties = sum(log_factorial(len(list(run))) for _, run in groupby(hops))
                order = log_factorial(k) - ties if hops == sorted(hops) else -1.5
                shape = max(shape, order - math.log(k + 1))
    return shape


def naive_amounts(null, links):
    rare = math.log(0.25)
    passed = rare
    for account in {*links["src"]} & {*links["dst"]}:
        came, went = links[links["dst"] == account], links[links["src"] == account]
        received, paid = float(came["amount"].sum()), float(went["amount"].sum())
        is_soon = 0 <= went["time"].max() - came["time"].max() <= WINDOW // 4
        if received and is_soon and 0.85 * received <= paid <= 1.02 * received:
            gain = null.passing_gains[band(paid)]
            passed += gain if len(came) + len(went) == 2 else min(gain, 1)
        elif received and paid:
            passed += rare
    surged = rare + np.where(links["kind"] & SURGE, null.surge_gain, rare).sum()
    return max(passed, 0) + max(surged, 0)


def naive_score(search, match):
    links, null, everything = search.links[match], search.null, search.links[numbers(search)]
    k, first, last = len(links), links["time"].min(), links["time"].max()
    if k < 2 or last - first > WINDOW:
        return -np.inf
    value = k * math.log(len(everything))
    for side, count in Counter([*(2 * links["src"]), *(2 * links["dst"] + 1)]).items():
        alpha, n = math.exp(null.log_count[side % 2, 0]), np.diff(search.indptr)[side]
        mean = len(everything) / (len(search.peers) / 2)
        for left in range(n - count, n):
            value -= math.log(max((alpha + left) / (1 + alpha / mean), left**2 / (left + 128)))
    share = np.mean((first <= everything["time"]) & (everything["time"] <= last))
    value -= (k - 1) * math.log(share) + math.log(k * (k - 1))
    value -= len({*links["src"], *links["dst"]}) * math.log(len(search.peers) / 2)
    value += max(null.novelty[links["kind"]].sum(), LEAST_NOVELTY)
    value += naive_amounts(null, links) - null.log_stir[links["stir"]].sum()
    return value + naive_shape(links[["src", "dst", "time"]].tolist())


@pytest.mark.parametrize("seed", range(4))
def test_scores_follow_the_formula(seed):
    search = random_search(seed, n_accounts=12, n_links=50)
    random = np.random.default_rng(seed)
    subsets = [random.choice(numbers(search), random.integers(1, 7), False) for _ in range(1500)]
    for match in subsets + each(find_seeds(search, 0, 12)):
        assert score(search, match, len(match)) == pytest.approx(naive_score(search, match))
        assert not search.used.any()


@pytest.mark.parametrize("seed", range(3))
def test_every_good_fan_is_matched_by_a_seed_from_its_first_link(seed):
    search = random_search(seed)
    seeds = find_seeds(search, 0, 60)
    assert seeds.scores.min() > search.null.least_score
    best = {}
    for match, value in zip(each(seeds), seeds.scores, strict=True):
        first = search.links[match[0]].item()
        best[first] = max(best.get(first, -np.inf), value)
    n_checked = 0
    for start, stop in pairwise(search.indptr):
        for first in range(start, stop):
            value = max(
                naive_score(search, np.arange(first, end + 1)) for end in range(first, stop)
            )
            if value > search.null.least_score:
                assert best[search.links[first].item()] >= value - 1e-9
                n_checked += 1
    assert n_checked > 10


@pytest.mark.parametrize("seed", range(3))
def test_growth_only_raises_scores_and_cases_share_no_link(seed):
    search = random_search(seed)
    seeds = find_seeds(search, 0, 60)
    seeds = select(seeds, leading_seeds(seeds))
    matches = grow(search, seeds)
    assert np.all(matches.scores >= seeds.scores - 1e-9)
    assert np.any(matches.scores > seeds.scores + 0.1)
    cases = best_first(form_cases(search, matches))
    assert len(set(cases.links)) == len(cases.links)
    assert cases.scores == pytest.approx([naive_score(search, case) for case in each(cases)])

    groups = overlap_groups(matches)
    apart = [form_cases(search, select(matches, np.flatnonzero(groups == g))) for g in set(groups)]
    together = sorted(tuple(case) for case in each(cases))
    assert sorted(tuple(case) for part in apart for case in each(part)) == together


def test_the_null_recovers_a_planted_dispersion():
    lengths = nbinom.rvs(2, 2 / (2 + 3), size=40_000, random_state=0)
    peers = np.zeros(len(lengths), np.int16)
    null = fit_null(count_links(lengths, peers, np.ones(20_000, bool), *np.zeros((2, 9), LINK), 1))
    assert np.exp(null.log_count[:, 0]) == pytest.approx([2, 2], rel=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_mass_fans_are_exactly_the_links_in_crowded_windows(seed):
    random = np.random.default_rng(seed)
    time = np.concatenate([random.integers(200, size=250), random.integers(40, 45, 40)])
    search = search_of(np.zeros(290), np.arange(1, 291), time, 0, 291)
    crowded = {
        moment
        for opens in range(200)
        if len(inside := time[(opens <= time) & (time <= opens + WINDOW)]) > MOST_LINKS
        for moment in inside
    }
    fans = find_mass_fans(search.indptr, search.links, 0, WINDOW)
    indptr, kept = without_mass_fans(search.indptr, search.links, fans)
    assert crowded
    assert sorted(kept["time"]) == sorted(2 * [moment for moment in time if moment not in crowded])
    assert indptr[1] == len(kept) / 2 == 290 - fans["n_links"].sum()


def test_q_values_estimate_the_false_share():
    random = np.random.default_rng(0)
    ordinary, planted = random.exponential(2, 20_000), random.uniform(10, 40, 400)
    scores = np.sort(np.concatenate([ordinary, planted]))
    q = q_values(scores, fit_tail(scores))
    assert np.all(np.diff(q) <= 0)
    assert 0.03 < np.isin(scores[q < 0.1], ordinary).mean() < 0.12
