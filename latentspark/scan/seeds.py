"""Seeds: the small matches from which rings are grown.

Each kind of seed starts from one link, so the work splits by account with no overlap.
"""

import numpy as np

from latentspark.graph.kernels import inner_kernel, kernel, with_room
from latentspark.scan.amounts import passing, soft, surging
from latentspark.scan.mass_fans import MOST_LINKS
from latentspark.scan.pairs import SURGE
from latentspark.scan.score import (
    Matches,
    Search,
    fan_shape,
    far_side,
    first_from,
    link_number,
    log_factorial,
    log_rate,
    log_share,
    path_shape,
    score,
    total,
)

MOST_HOPS = 12
BEAM = 8
SLACK = 4.0  # how far below a seed's least score an unfinished path may fall

FAN, FUNNEL, PATH, LOOP = range(4)

# A path in the beam: its last link, the path one hop shorter, and its running sums.
_HOP = np.dtype(
    [
        ("place", "i8"),
        ("parent", "i8"),
        ("novelty", "f8"),
        ("tied", "i8"),
        ("log_ties", "f8"),
        ("log_rates", "f8"),
        ("passed", "f8"),
        ("n_surges", "i8"),
        ("score", "f8"),
    ]
)


@kernel
def find_seeds(search: Search, first_account: int, end_account: int) -> Matches:
    """Return the seeds that score above the least score and start from a link of these accounts."""
    indptr, links, scores = np.zeros(1024, np.int64), np.empty(1024, np.int64), np.empty(1024)
    n_seeds = 0
    match = np.empty(2 * MOST_LINKS, np.int64)
    beam = np.empty((MOST_HOPS, BEAM), _HOP)
    marks = np.zeros(len(search.peers) // 2, np.int64)
    for side in range(2 * first_account, 2 * end_account):
        for place in range(search.indptr[side], search.indptr[side + 1]):
            k = 0
            for kind in range(4):
                if kind == FAN:
                    k = _best_fan(search, side, place, match)
                elif kind == FUNNEL:
                    k = _best_funnel(search, side, match, k) if side & 1 and k else 0
                elif side & 1:
                    break
                elif kind == PATH:
                    k = _best_path(search, place, beam, match)
                else:
                    k = _best_loop(search, place, marks, match)
                if k == 0:
                    continue
                n_seeds += 1
                indptr, scores = with_room(indptr, n_seeds + 1), with_room(scores, n_seeds)
                links = with_room(links, indptr[n_seeds - 1] + k)
                indptr[n_seeds] = indptr[n_seeds - 1] + k
                scores[n_seeds - 1] = score(search, match, k)
                for index in range(k):
                    links[indptr[n_seeds - 1] + index] = link_number(search, match[index])
    return Matches(indptr[: n_seeds + 1], links[: indptr[n_seeds]], scores[:n_seeds])


@inner_kernel
def _best_fan(search: Search, side: int, start: int, match: np.ndarray) -> int:
    """Put in `match` the best run of a side's links from `start` on, and return its length."""
    first = search.links[start]
    closes = first["time"] + search.window
    best, best_k = search.null.least_score, 0
    k = n_surges = 0
    novelty = 0.0
    log_rates = 0.0
    for place in range(start, search.indptr[side + 1]):
        link = search.links[place]
        if link["time"] > closes:
            break
        if link["until"] > closes:
            continue
        match[k] = place
        k += 1
        novelty += search.null.novelty[link["kind"]]
        log_rates += log_rate(search, side, k) + log_rate(search, far_side(search, place, side), 1)
        log_rates += search.null.log_stir[link["stir"]]
        n_surges += link["kind"] & SURGE > 0
        if k > 1:
            shape = fan_shape(k) + surging(search.null.surge_gain, n_surges, k)
            log_span = log_share(search, first["tick"], link["tick"])
            value = total(search, k, k + 1, novelty, log_rates, log_span, shape)
            if value > best:
                best, best_k = value, k
    return best_k


@inner_kernel
def _best_funnel(search: Search, side: int, match: np.ndarray, k: int) -> int:
    """Extend a fan-in by the best run of what its hub pays next; return 0 if that is no gain."""
    closes = search.links[match[0]]["time"] + search.window
    best, best_k = score(search, match, k), 0
    start = first_from(search, side - 1, search.links[match[k - 1]]["time"])
    for place in range(start, search.indptr[side]):
        link = search.links[place]
        if link["time"] > closes:
            break
        if link["until"] <= closes:
            match[k] = place
            k += 1
            value = score(search, match, k)
            if value > best:
                best, best_k = value, k
    return best_k


@inner_kernel
def _best_path(search: Search, start: int, beam: np.ndarray, match: np.ndarray) -> int:
    """Put in `match` the best chain or cycle in time order from a link, by beam search."""
    first = search.links[start]
    closes = first["time"] + search.window
    root = beam[0, 0]
    root["place"], root["tied"], root["log_ties"] = start, 1, 0.0
    root["log_rates"], root["passed"] = _log_rates(search, start), 0.0
    root["n_surges"] = first["kind"] & SURGE > 0
    gains = search.null.passing_gains
    root["novelty"] = search.null.novelty[first["kind"]]
    best, best_k = search.null.least_score, 0
    floor = best - SLACK
    width = 1
    for k in range(2, MOST_HOPS + 1):
        n_parents, width, worst = width, 0, 0
        for parent in range(n_parents):
            path = beam[k - 2, parent]
            last = search.links[path["place"]]
            side = 2 * last["dst"]
            for place in range(first_from(search, side, last["time"]), search.indptr[side + 1]):
                link = search.links[place]
                if link["time"] > closes:
                    break
                if link["until"] > closes or _visits(search, beam, k - 2, parent, link["dst"]):
                    continue
                is_cycle = link["dst"] == first["src"]
                tied = path["tied"] + 1 if link["time"] == last["time"] else 1
                log_ties = path["log_ties"] + log_factorial(tied) - log_factorial(tied - 1)
                log_rates = path["log_rates"] + _log_rates(search, place)
                novelty = path["novelty"] + search.null.novelty[link["kind"]]
                log_span = log_share(search, first["tick"], link["tick"])
                passed, delay = path["passed"], link["time"] - last["time"]
                passed += passing(gains, last["amount"], link["amount"], delay, search.window)
                shape = path_shape(k, log_ties) + soft(passed)
                n_surges = path["n_surges"] + (link["kind"] & SURGE > 0)
                shape += surging(search.null.surge_gain, n_surges, k)
                value = total(search, k, k + 1 - is_cycle, novelty, log_rates, log_span, shape)
                if value > best:
                    best, best_k = value, k
                    match[k - 1] = place
                    _trace(beam, k - 2, parent, match)
                if is_cycle or value < floor:
                    continue
                if width == BEAM and value <= beam[k - 1, worst]["score"]:
                    continue
                hop = beam[k - 1, width if width < BEAM else worst]
                hop["place"], hop["parent"], hop["score"] = place, parent, value
                hop["tied"], hop["log_ties"], hop["n_surges"] = tied, log_ties, n_surges
                hop["log_rates"], hop["novelty"], hop["passed"] = log_rates, novelty, passed
                width = min(width + 1, BEAM)
                for index in range(width):
                    if beam[k - 1, index]["score"] < beam[k - 1, worst]["score"]:
                        worst = index
        if width == 0:
            break
    return best_k


@inner_kernel
def _log_rates(search: Search, place: int) -> float:
    """Return ln(r_out r_in) for a link that is the match's only one on both of its sides."""
    link = search.links[place]
    rates = log_rate(search, 2 * link["src"], 1) + log_rate(search, 2 * link["dst"] + 1, 1)
    return rates + search.null.log_stir[link["stir"]]


@inner_kernel
def _visits(search: Search, beam: np.ndarray, depth: int, index: int, account: int) -> bool:
    for level in range(depth, -1, -1):
        if search.links[beam[level, index]["place"]]["dst"] == account:
            return True
        index = beam[level, index]["parent"]
    return False


@inner_kernel
def _trace(beam: np.ndarray, depth: int, index: int, match: np.ndarray) -> None:
    for level in range(depth, -1, -1):
        match[level] = beam[level, index]["place"]
        index = beam[level, index]["parent"]


@inner_kernel
def _best_loop(search: Search, start: int, marks: np.ndarray, match: np.ndarray) -> int:
    """Put in `match` the best triangle or square, in any directions, that begins with a link.

    `marks` is (n_accounts,) scratch, zero between calls: one more than the place of the link
    that joins an account to the first link's payee. `match[4:8]` holds the loop on trial.
    """
    first = search.links[start]
    opens, closes = first["time"], first["time"] + search.window
    best, best_k = search.null.least_score, 0
    if _mark(search, first["dst"], opens, closes, marks, True) < 2:
        _mark(search, first["dst"], opens, closes, marks, False)
        return 0
    marks[first["src"]] = 0
    trial = match[4:]
    trial[0] = start
    for side in range(2 * first["src"], 2 * first["src"] + 2):
        for second in range(first_from(search, side, opens), search.indptr[side + 1]):
            if search.links[second]["time"] > closes:
                break
            corner = far_side(search, second, side) >> 1
            if corner == first["dst"]:
                continue
            trial[1] = second
            if marks[corner]:
                trial[2] = marks[corner] - 1
                best, best_k = _keep_better(search, match, 3, best, best_k)
            for far in range(2 * corner, 2 * corner + 2):
                for third in range(first_from(search, far, opens), search.indptr[far + 1]):
                    if search.links[third]["time"] > closes:
                        break
                    mark = marks[far_side(search, third, far) >> 1]
                    if mark:
                        trial[2], trial[3] = third, mark - 1
                        best, best_k = _keep_better(search, match, 4, best, best_k)
    _mark(search, first["dst"], opens, closes, marks, False)
    return best_k


@inner_kernel
def _mark(
    search: Search, account: int, opens: int, closes: int, marks: np.ndarray, on: bool
) -> int:
    """Set or clear the marks of an account's counterparties in a period, and count them."""
    count = 0
    for side in range(2 * account, 2 * account + 2):
        for place in range(first_from(search, side, opens), search.indptr[side + 1]):
            if search.links[place]["time"] > closes:
                break
            marks[far_side(search, place, side) >> 1] = place + 1 if on else 0
            count += 1
    return count


@inner_kernel
def _keep_better(
    search: Search, match: np.ndarray, k: int, best: float, best_k: int
) -> tuple[float, int]:
    value = score(search, match[4:], k)
    if value <= best:
        return best, best_k
    for index in range(k):
        match[index] = match[4 + index]
    return value, k


def leading_seeds(seeds: Matches) -> np.ndarray:
    """List the seeds that are the best on at least one of their links.

    Ties go to the earlier seed. A seed that leads among all seeds also leads among those of its
    own shard, so thinning each shard first does not change the answer.
    """
    return np.unique(_leaders(*seeds.renumbered()))


@kernel
def _leaders(seeds: Matches, numbers: np.ndarray) -> np.ndarray:
    leader = np.full(len(numbers), -1)
    for seed in range(len(seeds.scores)):
        for link in seeds.links[seeds.indptr[seed] : seeds.indptr[seed + 1]]:
            if leader[link] < 0 or seeds.scores[seed] > seeds.scores[leader[link]]:
                leader[link] = seed
    return leader
