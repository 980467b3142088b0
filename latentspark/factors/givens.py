"""Axes in which precision matrices are sparse, by turning one pair of axes at a time."""

import numpy as np

from latentspark.graph.kernels import inner_kernel, kernel

_N_ANGLES = 12
_N_HALVINGS = 5
_MOST_SWEEPS = 12


@kernel
def sweep(precisions: np.ndarray, rotation: np.ndarray, softness: float) -> float:
    """Turn (k, k, n_groups) precisions and a (k, k) rotation in place; return the criterion.

    With a `softness` t, that is the sum of r^2 / (r^2 + t^2) over partial correlations r. With
    none, it is the sum of the magnitudes off the diagonal.
    """
    rank, _, n_groups = precisions.shape
    rest = np.empty((6, (rank - 2) * n_groups))
    for _ in range(_MOST_SWEEPS):
        gain = total = 0.0
        for one in range(rank):
            for other in range(one):
                _gather(precisions, one, other, softness, rest)
                before = least = _cost(precisions, one, other, softness, rest, 0.0)
                best, step = 0.0, np.pi / 2 / _N_ANGLES
                for index in range(1, _N_ANGLES):
                    angle = step * (index - _N_ANGLES * (2 * index > _N_ANGLES))
                    cost = _cost(precisions, one, other, softness, rest, angle)
                    if cost < least:
                        best, least = angle, cost
                for _ in range(_N_HALVINGS):
                    step /= 2
                    for angle in (best - step, best + step):
                        cost = _cost(precisions, one, other, softness, rest, angle)
                        if cost < least:
                            best, least = angle, cost
                _turn(precisions, rotation, one, other, best)
                gain, total = gain + before - least, total + least
        if gain <= 1e-3 * total / rank:
            break
    criterion = 0.0
    for one in range(rank):
        for other in range(one):
            for group in range(n_groups):
                scale = softness**2 * precisions[one, one, group] * precisions[other, other, group]
                criterion += _term(precisions[one, other, group], scale, softness)
    return criterion


@inner_kernel
def _term(entry: float, scale: float, softness: float) -> float:
    return entry * entry / (entry * entry + scale) if softness else abs(entry)


@inner_kernel
def _gather(
    precisions: np.ndarray, one: int, other: int, softness: float, rest: np.ndarray
) -> None:
    """Lay out, for every third axis and group, what a turn of two axes acts on."""
    place = 0
    for third in range(len(precisions)):
        for group in range(precisions.shape[2] if third != one and third != other else 0):
            scale = softness**2 * precisions[third, third, group]
            rest[0, place] = precisions[one, third, group]
            rest[1, place] = precisions[other, third, group]
            rest[2, place] = scale * precisions[one, one, group]
            rest[3, place] = scale * precisions[other, other, group]
            rest[4, place] = scale * precisions[one, other, group]
            place += 1


@inner_kernel
def _cost(
    precisions: np.ndarray, one: int, other: int, softness: float, rest: np.ndarray, angle: float
) -> float:
    """Return the part of the criterion that involves two axes, were they turned by an angle."""
    cos, sin = np.cos(angle), np.sin(angle)
    firsts, seconds, terms = rest[0], rest[1], rest[5]
    own, others, shared = rest[2], rest[3], rest[4]
    for place in range(len(terms)):  # apart from the sum, so that it runs in vector registers
        scale = cos * cos * own[place] + 2 * cos * sin * shared[place] + sin * sin * others[place]
        first = _term(cos * firsts[place] + sin * seconds[place], scale, softness)
        remainder = own[place] + others[place] - scale
        terms[place] = first + _term(
            cos * seconds[place] - sin * firsts[place], remainder, softness
        )
    cost = 0.0
    for place in range(len(terms)):
        cost += terms[place]
    for group in range(precisions.shape[2]):
        a, b = precisions[one, one, group], precisions[other, other, group]
        between = precisions[one, other, group]
        turned = cos * cos * a + 2 * cos * sin * between + sin * sin * b
        entry = cos * sin * (b - a) + (cos * cos - sin * sin) * between
        cost += _term(entry, softness**2 * turned * (a + b - turned), softness)
    return cost


@inner_kernel
def _turn(precisions: np.ndarray, rotation: np.ndarray, one: int, other: int, angle: float) -> None:
    cos, sin = np.cos(angle), np.sin(angle)
    for third in range(len(precisions)):
        _mix(precisions[one, third], precisions[other, third], cos, sin)
    for third in range(len(precisions)):
        _mix(precisions[third, one], precisions[third, other], cos, sin)
    _mix(rotation[:, one], rotation[:, other], cos, sin)


@inner_kernel
def _mix(first: np.ndarray, second: np.ndarray, cos: float, sin: float) -> None:
    for index in range(len(first)):
        a, b = first[index], second[index]
        first[index], second[index] = cos * a + sin * b, cos * b - sin * a
