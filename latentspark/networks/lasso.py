"""The lasso from its normal equations: min b'Gb / 2 - t'b + sum_i penalty_i |b_i|.

G is positive definite with a unit diagonal. Few coefficients are nonzero, so the work is done on a
compact copy of their rows and columns: by coordinate descent, and by Newton steps if that stalls.
"""

from typing import NamedTuple

import numpy as np

from latentspark.graph.kernels import add_scaled, inner_kernel, kernel

_MOST_ROUNDS = 200


class Room(NamedTuple):
    """Scratch space for problems of up to p coefficients, of which only the start is touched."""

    active: np.ndarray
    vectors: np.ndarray
    squares: np.ndarray


@kernel
def make_room(size: int) -> Room:
    return Room(np.empty(size, np.int64), np.empty((5, size)), np.empty((3, size * size)))


@inner_kernel
def solve_lasso(
    gram: np.ndarray,
    target: np.ndarray,
    penalties: np.ndarray,
    coefficients: np.ndarray,
    product: np.ndarray,
    room: Room,
    tolerance: float,
) -> None:
    """Improve (p,) coefficients in place until no gradient is off by more than the tolerance.

    An infinite penalty keeps a coefficient at zero. `product` is left holding G b.
    """
    for _ in range(_MOST_ROUNDS):
        size = 0
        for index in range(len(target)):
            room.active[np.uint64(size)] = index
            size += coefficients[index] != 0
        active = room.active[:size]
        is_solved = _improve(gram, target, penalties, coefficients, active, room, tolerance)
        for index in range(len(product)):
            product[index] = 0.0
        for first in range(0, size - 3, 4):  # four rows at a time, for fewer passes over the sum
            a, b, c, d = active[first], active[first + 1], active[first + 2], active[first + 3]
            rows = gram[a], gram[b], gram[c], gram[d]
            _add_four(
                product, rows, (coefficients[a], coefficients[b], coefficients[c], coefficients[d])
            )
        for index in active[size - size % 4 :]:
            add_scaled(product, gram[index], coefficients[index])
        for index in range(len(target)):
            pull = target[index] - product[index]
            if abs(pull) > penalties[index] + tolerance and coefficients[index] == 0:
                coefficients[index] = _shrink(pull, penalties[index])
                add_scaled(product, gram[index], coefficients[index])
                is_solved = False
        if is_solved:
            return


@inner_kernel
def _add_four(total: np.ndarray, rows: tuple[np.ndarray, ...], times: tuple[float, ...]) -> None:
    (a, b, c, d), (of_a, of_b, of_c, of_d) = rows, times
    for index in range(len(total)):
        total[index] += (of_a * a[index] + of_b * b[index]) + (of_c * c[index] + of_d * d[index])


@inner_kernel
def _shrink(value: float, penalty: float) -> float:
    return value - min(max(value, -penalty), penalty)


@inner_kernel
def _improve(
    gram: np.ndarray,
    target: np.ndarray,
    penalties: np.ndarray,
    coefficients: np.ndarray,
    active: np.ndarray,
    room: Room,
    tolerance: float,
) -> bool:
    """Improve the active coefficients alone, and say whether they are optimal."""
    size = len(active)
    small, values = room.squares[0], room.vectors[0, :size]
    pulls, limits = room.vectors[1, :size], room.vectors[2, :size]
    for row in range(size):
        values[row] = coefficients[active[row]]
        pulls[row] = target[active[row]]
        limits[row] = penalties[active[row]]
    for row in range(size):
        whole, compact = gram[active[row]], small[row * size : (row + 1) * size]
        for column in range(size):
            compact[column] = whole[np.uint64(active[column])]
        add_scaled(pulls, compact, -values[row])
    largest = np.inf
    for n_left in range(6 + size // 8, -1, -1):  # about the price of a Newton step
        before, largest = largest, 0.0
        for row in range(size):
            change = _shrink(values[row] + pulls[row], limits[row]) - values[row]
            if change != 0:
                values[row] += change
                add_scaled(pulls, small[row * size : (row + 1) * size], -change)
                largest = max(largest, abs(change))
        if largest <= tolerance or largest * (largest / before) ** n_left > tolerance:
            break  # done, or not going to be at this rate
    is_solved = largest <= tolerance or _newton(values, pulls, limits, room)
    for row in range(size):
        coefficients[active[row]] = values[row]
    return is_solved


@inner_kernel
def _newton(values: np.ndarray, pulls: np.ndarray, limits: np.ndarray, room: Room) -> bool:
    """Minimize exactly with no value changing its sign: one that reaches zero stays there."""
    size = len(values)
    factor, held = room.squares[1], room.squares[2]
    step, column = room.vectors[3, :size], room.vectors[4, :size]
    if not _factorize(room.squares[0], values, factor):
        return False
    for row in range(size):
        step[row] = (pulls[row] - limits[row] * np.sign(values[row])) * (values[row] != 0)
    _substitute(factor, step)
    for n_held in range(size + 1):
        share, blocker = 1.0, -1
        for row in range(size):
            if values[row] * (values[row] + share * step[row]) < 0:
                share, blocker = -values[row] / step[row], row
        for row in range(size):
            values[row] += share * step[row] * (values[row] != 0)
            step[row] *= 1 - share
            column[row] = row == blocker
        if blocker < 0:
            break
        # The blocker's column of the inverse, given those already held, corrects the step.
        values[blocker] = 0.0
        _substitute(factor, column)
        for earlier in range(n_held):
            other = held[earlier * size : (earlier + 1) * size]
            add_scaled(column, other, -other[blocker])
        if column[blocker] <= 0:
            return False
        add_scaled(step, column, -step[blocker] / column[blocker])
        for row in range(size):
            held[n_held * size + row] = column[row] / np.sqrt(column[blocker])
    return True


@inner_kernel
def _factorize(small: np.ndarray, values: np.ndarray, factor: np.ndarray) -> bool:
    """Find the upper Cholesky factor, with the identity's rows for the values that are zero."""
    size = len(values)
    for row in range(size):
        start = row * size + row
        line = factor[start : start + size - row]
        for offset in range(len(line)):
            line[offset] = small[start + offset] * (values[row] != 0 and values[row + offset] != 0)
        line[0] = 1.0
        for above in range(row):
            first = above * size + row
            add_scaled(line, factor[first : first + size - row], -factor[first])
        if line[0] <= 0:
            return False
        scale = 1 / np.sqrt(line[0])
        for offset in range(len(line)):
            line[offset] *= scale
    return True


@inner_kernel
def _substitute(factor: np.ndarray, vector: np.ndarray) -> None:
    """Solve U'U x = vector in place."""
    size = len(vector)
    for row in range(size):
        vector[row] /= factor[row * size + row]
        add_scaled(vector[row + 1 :], factor[row * size + row + 1 : (row + 1) * size], -vector[row])
    for row in range(size - 1, -1, -1):
        line, later = factor[row * size + row + 1 : (row + 1) * size], vector[row + 1 :]
        total = vector[row]
        for offset in range(len(later)):
            total -= line[offset] * later[offset]
        vector[row] = total / factor[row * size + row]
