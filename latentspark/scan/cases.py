"""From overlapping matches to cases, in which each link stands once, and to their members."""

import numpy as np

from latentspark.graph.adjacency import offsets, run_starts, slot_owners, take_lists
from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.scan.growth import list_members, without_account
from latentspark.scan.score import Matches, Search, score


def select(matches: Matches, chosen: np.ndarray) -> Matches:
    """Return the matches with the chosen indices, in that order."""
    indptr, places = take_lists(matches.indptr, chosen)
    return Matches(indptr, matches.links[places], matches.scores[chosen])


def best_first(matches: Matches) -> Matches:
    """Order matches by score, and drop repeats. The order does not depend on the one given."""
    starts = matches.indptr[:-1]
    if not len(starts):
        return matches
    mixed = matches.links.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    fingerprints = np.add.reduceat(mixed ^ (mixed >> np.uint64(29)), starts)
    order = np.lexsort((fingerprints, matches.links[starts], -matches.scores))
    return select(matches, order[run_starts(matches.scores[order], fingerprints[order])])


@inner_kernel
def _root(parents: np.ndarray, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


def overlap_groups(matches: Matches) -> np.ndarray:
    """Label, as (n_matches,) int64, the groups of matches that are tied by shared links."""
    return _roots(*matches.renumbered())


@kernel
def _roots(matches: Matches, numbers: np.ndarray) -> np.ndarray:
    parents = np.arange(len(matches.scores))
    holder: np.ndarray = np.zeros(len(numbers), np.int64)  # one more than a match with the link
    for match in range(len(parents)):
        for link in matches.links[matches.indptr[match] : matches.indptr[match + 1]]:
            if holder[link]:
                parents[_root(parents, match)] = _root(parents, holder[link] - 1)
            holder[link] = match + 1
    for match in range(len(parents)):
        parents[match] = _root(parents, match)
    return parents


def form_cases(search: Search, matches: Matches) -> Matches:
    """Share out the links of whole overlap groups among cases."""
    links, cases, scores = _claim(search, *best_first(matches).renumbered())
    indptr = offsets(np.bincount(cases, minlength=len(scores)))
    return Matches(indptr, links[np.lexsort((links, cases))], scores)


@kernel
def _claim(
    search: Search, matches: Matches, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give links to cases, best match first; return the links, their cases and the scores.

    What is left of a match that overlaps earlier cases joins the last of them if the two are
    better together than apart. Otherwise it stands alone, if it beats the least score.
    """
    owner: np.ndarray = np.zeros(len(numbers), np.int64)  # one more than the link's case
    claimed = np.empty(len(matches.links), np.int64)
    cases = np.empty(len(matches.links), np.int64)
    previous = np.empty(len(matches.links), np.int64)  # chains each case's claims, ending in -1
    latest = np.full(len(matches.scores), -1)
    scores = np.empty(len(matches.scores))
    trial = np.empty(len(matches.links), np.int64)
    n_claimed = n_cases = 0
    for match in range(len(matches.scores)):
        n_left, case = 0, -1
        own = matches.links[matches.indptr[match] : matches.indptr[match + 1]]
        for link in own:
            case = max(case, owner[link] - 1)
            if owner[link] == 0:
                trial[n_left] = numbers[link]
                n_left += 1
        if n_left == 0:
            continue
        alone = score(search, trial, n_left)
        together = -np.inf
        if case >= 0:
            size, claim = n_left, latest[case]
            while claim >= 0:
                trial[size] = claimed[claim]
                size, claim = size + 1, previous[claim]
            together = score(search, trial, size)
        if case >= 0 and together > scores[case] + max(alone, 0.0):
            scores[case] = together
        elif alone > search.null.least_score:
            case = n_cases
            scores[case] = alone
            n_cases += 1
        else:
            continue
        for link in own:
            owner[link] = owner[link] or case + 1
        for link in trial[:n_left]:
            claimed[n_claimed], cases[n_claimed], previous[n_claimed] = link, case, latest[case]
            latest[case] = n_claimed
            n_claimed += 1
    return claimed[:n_claimed], cases[:n_claimed], scores[:n_cases]


@kernel
def score_members(search: Search, cases: Matches) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the boundaries of the cases' lists of members, the members, and what each adds."""
    accounts, added = np.empty(2 * len(cases.links), np.int64), np.empty(2 * len(cases.links))
    bounds, rest = np.zeros_like(cases.indptr), np.empty(len(cases.links), np.int64)
    state = np.zeros(len(search.peers) // 2, np.int32)
    count = 0
    for case in range(len(cases.scores)):
        match = cases.links[cases.indptr[case] : cases.indptr[case + 1]]
        whole = cases.scores[case]
        for _ in range(list_members(search, match, len(match), accounts[count:], state)):
            account = accounts[count]
            state[account] = 0
            left = without_account(search, match, len(match), account, rest)
            added[count] = whole - max(score(search, rest, left), search.null.least_score)
            count += 1
        bounds[case + 1] = count
    return bounds, accounts[:count], added[:count]


def _standing(whole: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Return the log odds that a ring is real and that an account belongs to it."""
    return -np.logaddexp(-whole, -added)


def member_scores(
    scores: np.ndarray,
    bounds: np.ndarray,
    members: np.ndarray,
    added: np.ndarray,
    degrees: np.ndarray,
    active: np.ndarray,
    sure_score: float,
) -> np.ndarray:
    """Score each member of each case, from `score_members` and the cases' scores.

    Those take all accounts to be equally likely recruits. The members above `sure_score` show
    whether that holds among the `active` accounts, by their `degrees`, and correct it if not.
    """
    case, level = slot_owners(bounds), np.log2(degrees).astype(np.int8)
    sure = np.unique(members[_standing(scores[case], added) > sure_score])
    seen = np.bincount(level[sure], minlength=32)
    expected = np.bincount(level[active], minlength=32) * len(sure) / len(active)
    gains = np.log((seen + 5) / (expected + 5))
    noise = 1 / np.sqrt(np.maximum(seen, expected) + 5)
    gains = (gains - gains.clip(-2 * noise, 2 * noise))[level[members]]
    return _standing((scores + np.bincount(case, gains, len(scores)))[case], added + gains)
