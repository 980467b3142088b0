"""Log returns from prices that have gaps, and splits for which nobody adjusted them."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from latentspark.engine.matrix import Matrix, Values, dense
from latentspark.engine.passes import Engine
from latentspark.engine.reshape import transpose
from latentspark.errors import InputError
from latentspark.matrices.groups import Study, measure
from latentspark.units import counted, listed

_SPLITS = np.log([3 / 2, 2, 5 / 2, 3, 4, 5, 6, 7, 8, 10])  # and any ratio above
_FEWEST_SERIES = 30
_LEAST_JUMP = 8.0  # in the series' usual moves, on a day as rough as this one


def log_returns(engine: Engine, prices: Matrix, order: np.ndarray) -> Matrix:
    """Return each row's log change from the one before it in time.

    `order` lists the rows from the earliest on. Rows with no price at all are passed over. A
    return is missing if either price is, and also if it looks like a split.
    """
    n_prices, n_negative = np.concatenate(prices.map(engine, _count_signs)).T
    if n_negative.sum() > 0.01 * n_prices.sum():
        raise InputError(
            f"{prices.source} holds {counted(int(n_negative.sum()), 'negative value')}, so these "
            "are not prices. If they are returns already, leave out --returns."
        )
    order = order[n_prices[order] > 0]
    if len(order) < 2:
        raise InputError(f"{prices.source} has prices in under two rows, so it has no returns.")
    dates = prices.samples.take(order[1:])
    series = transpose(engine, prices).transform(
        engine, partial(_changes, order), symbols=dates.to_pylist()
    )
    usual = np.concatenate(series.map(engine, _usual_moves))
    returns = replace(transpose(engine, series), symbols=prices.symbols)

    notes = [*prices.notes, f"Prices became {counted(len(dates), 'row')} of log returns."]
    if returns.n_missing:
        notes[-1] += f" {returns.n_missing:,} are missing, since a price at one end is."
    found = returns.map(engine, partial(_find_splits, usual), np.arange(len(dates)))
    if len(splits := np.concatenate(found)):
        returns = returns.transform(engine, partial(_without_splits, usual))
        names = [f"{prices.variables[column]} at {dates[row]}" for row, column in splits]
        notes.append(
            f"Took {counted(len(names), 'jump')} for unadjusted splits or wrong prices, and made "
            f"those returns missing: {listed(names)}."
        )
    dropped = Counter(prices.rows_dropped) + Counter({"no prices": len(n_prices) - len(order)})
    return replace(
        returns,
        annotations={name: texts.take(order[1:]) for name, texts in prices.annotations.items()},
        notes=tuple(notes),
        rows_dropped=dict(dropped),
    )


def steadied(engine: Engine, returns: Study) -> Study:
    """Take the changes of volatility out of returns, so that a few wild days make no factors.

    A row is divided by its spread across the series, if they are many. Each series is then
    standardized within its group, and clipped.
    """
    study = returns
    for steady in [_per_spread] * (returns.matrix.shape[1] >= _FEWEST_SERIES) + [_clipped]:
        function = partial(_standardized, steady, study.means, np.sqrt(study.variances))
        matrix = study.matrix.transform(engine, function, study.group)
        means, variances, _ = measure(engine, matrix, study.group, study.counts)
        study = replace(study, matrix=matrix, means=means[:-1], variances=variances)
    return study


def _standardized(
    then: Callable[[np.ndarray], np.ndarray],
    means: np.ndarray,
    deviations: np.ndarray,
    values: np.ndarray,
    group: np.ndarray,
) -> np.ndarray:
    group = np.minimum(group, len(means) - 1)  # the rows in no group are never looked at
    return then((values - means[group]) / np.where(deviations > 0, deviations, np.inf)[group])


def _per_spread(scores: np.ndarray) -> np.ndarray:
    spreads = np.abs(scores - scores.mean(axis=1, keepdims=True)).mean(axis=1, keepdims=True)
    return scores / np.maximum(spreads, 0.15)  # a holiday's stale prices have none


def _clipped(scores: np.ndarray) -> np.ndarray:
    return scores.clip(-4, 4)


def _count_signs(values: Values) -> np.ndarray:
    return np.column_stack([(values > 0).sum(axis=1), (values < 0).sum(axis=1)])


def _changes(order: np.ndarray, series: Values) -> np.ndarray:
    prices = dense(series[:, order])
    return np.diff(np.log(np.where(prices > 0, prices, np.nan)), axis=1)


def _medians(values: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a row of NaN
        return np.nanmedian(values, axis=1)


def _usual_moves(series: np.ndarray) -> np.ndarray:
    """Estimate each series' standard deviation from its median move, when it moves at all."""
    return _medians(np.abs(np.where(series == 0, np.nan, series))) / 0.6745


def _are_splits(usual: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """Mark jumps that are far from usual, and within a usual move of a simple ratio."""
    market, roughness = np.zeros((len(returns), 1)), np.ones((len(returns), 1))
    if returns.shape[1] >= 5:
        market = _medians(returns)[:, None]
        roughness = np.fmax(_medians(np.abs(returns - market) / usual) / 0.5, 1)[:, None]
    jumps, noise = np.abs(returns - market), usual * roughness
    marked = ((market - returns > 0.3) | (jumps > 0.55)) & (jumps > _LEAST_JUMP * noise)
    misses = np.abs(np.minimum(jumps[marked], _SPLITS[-1])[:, None] - _SPLITS).min(axis=1)
    marked[marked] = misses <= np.fmax(3 * noise[marked], 0.15 * jumps[marked] - 0.02)
    return marked


def _find_splits(usual: np.ndarray, returns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    places = np.argwhere(_are_splits(usual, returns))
    return np.column_stack([rows[places[:, 0]], places[:, 1]])


def _without_splits(usual: np.ndarray, returns: np.ndarray) -> np.ndarray:
    return np.where(_are_splits(usual, returns), np.nan, returns)
