"""Sets of variables, such as pathways or sectors, and which of them a factor is made of."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse, stats

from latentspark.errors import InputError
from latentspark.units import listed

NAMING_Q = 0.01  # strict, since variables in a set are correlated and the test takes them not to be
_SMALLEST_SET = 3


@dataclass(frozen=True)
class Sets:
    """Sets, cut down to the measured variables. Those with the same name count once.

    Attributes
    ----------
    members : (n_sets, n_symbols) sparse, of zeros and ones
    symbol_of : (n_variables,)
        Each variable's place among the distinct `symbols`.
    """

    names: list[str]
    members: sparse.csr_array
    symbols: np.ndarray
    symbol_of: np.ndarray

    def mask(self, place: int) -> np.ndarray:
        """Say which variables are in one of the sets."""
        return self.members[[place]].toarray()[0, self.symbol_of] > 0


def match_sets(
    sets: Mapping[str, Collection[str]], variables: Sequence[str], samples: Sequence[str] = ()
) -> Sets:
    """Find the sets' members among the variables, whatever their letter case."""
    symbols, symbol_of = np.unique(np.array(variables, object), return_inverse=True)
    places = {symbol.casefold(): place for place, symbol in enumerate(symbols)}
    places |= {symbol: place for place, symbol in enumerate(symbols)}
    entries = {
        (row, place)
        for row, members in enumerate(sets.values())
        for member in members
        if (place := places.get(member, places.get(member.casefold()))) is not None
    }
    if not entries:
        everyone = list(dict.fromkeys(member for members in sets.values() for member in members))
        remedy = "Use the same kind of name in both"
        if not set(everyone).isdisjoint(samples):
            remedy = "They are the samples: give --transpose if the variables are in rows"
        raise InputError(
            f"No member of --sets ({listed(everyone, 3)}) is a variable "
            f"({listed(variables, 3)}). {remedy}."
        )
    ones = np.ones(len(entries)), tuple(np.array(list(entries)).T)
    return Sets(list(sets), sparse.csr_array(ones, (len(sets), len(symbols))), symbols, symbol_of)


def q_values(p_values: np.ndarray, *, dependent: bool = False) -> np.ndarray:
    """Adjust p-values of any shape for the false discovery rate.

    The method is Benjamini and Hochberg's; or Yekutieli's, which holds for any dependence.
    """
    method = "by" if dependent else "bh"
    return np.reshape(
        stats.false_discovery_control(p_values.ravel(), method=method), p_values.shape
    )


def enrich(loadings: np.ndarray, sets: Sets) -> pa.Table:
    """Test each set for too many of each factor's top variables, by the hypergeometric law.

    The top variables of (n_variables, rank) loadings are the 5% of greatest magnitude, from 10 to
    100 of them. The table has each factor and set that overlap, from the least p-value on.
    """
    strengths = np.zeros((len(sets.symbols), loadings.shape[1]))
    np.maximum.at(strengths, sets.symbol_of, np.abs(loadings))
    n_all = len(strengths)
    n_top = max(1, min(int(np.clip(round(n_all / 20), 10, 100)), n_all // 3))
    tops = np.argsort(-strengths, axis=0, kind="stable")[:n_top]
    sizes = sets.members.sum(axis=1).astype(np.int64)
    tested = np.flatnonzero((sizes >= _SMALLEST_SET) & (sizes <= max(500, n_all // 4)))
    hits = [sets.members[tested][:, top].toarray() > 0 for top in tops.T]
    overlaps = np.array([hit.sum(axis=1) for hit in hits])
    p_values = stats.hypergeom.sf(overlaps - 1, n_all, sizes[tested], n_top)
    factors, columns = np.nonzero(overlaps)
    members = [sets.symbols[tops[hits[f][c], f]] for f, c in zip(factors, columns, strict=True)]
    table = {
        "factor": (factors + 1).astype(np.int32),
        "set": pa.array([sets.names[place] for place in tested[columns]], pa.string()),
        "overlap": overlaps[factors, columns],
        "p_value": p_values[factors, columns],
        "q_value": q_values(p_values)[factors, columns],
        "size": sizes[tested[columns]],
        "fold": overlaps[factors, columns] / n_top / (sizes[tested[columns]] / n_all),
        "variables": pa.array(members, pa.list_(pa.string())),
    }
    return pa.table(table).sort_by([(key, "ascending") for key in ("factor", "p_value", "set")])


def no_enrichment(rank: int) -> pa.Table:
    """Return the table of `enrich` with no rows."""
    return enrich(np.ones((1, rank)), match_sets({"": [""]}, [""]))


def factor_names(enrichment: pa.Table, rank: int) -> list[str | None]:
    """Name each factor after its best set, if that passes."""
    rows = enrichment.select(["factor", "set", "q_value"]).to_pylist()[::-1]
    best = {row["factor"]: row["set"] for row in rows if row["q_value"] < NAMING_Q}
    return [best.get(factor + 1) for factor in range(rank)]
