"""Daily prices of stocks in sectors, two of which begin to move together in one year."""

import numpy as np
import pandas as pd

SECTORS = ("Banks", "Energy", "Health", "Retail", "Software", "Utilities")


def make_market(
    n_each: int = 20, *, first_year: int = 2016, n_years: int = 6, crisis: int = 2020, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return prices with a column `date`, and each `variable`'s sector as its `set`.

    The sectors are independent, except that Banks and Energy are correlated in the `crisis` year.
    """
    random = np.random.default_rng(seed)
    days = pd.bdate_range(f"{first_year}-01-01", f"{first_year + n_years - 1}-12-31")
    moves = random.normal(size=(len(days), len(SECTORS)))
    is_crisis = days.year == crisis
    moves[is_crisis, 1] = 0.7 * moves[is_crisis, 0] + 0.7 * moves[is_crisis, 1]
    sectors = np.repeat(np.arange(len(SECTORS)), n_each)
    returns = moves[:, sectors] * random.uniform(0.6, 1.4, len(sectors))
    returns += random.normal(size=returns.shape)
    names = [f"{SECTORS[one][:3].upper()}{place % n_each + 1}" for place, one in enumerate(sectors)]
    prices = pd.DataFrame(50 * np.exp(np.cumsum(0.01 * returns, axis=0)), columns=names)
    prices.insert(0, "date", days.strftime("%Y-%m-%d"))
    return prices, pd.DataFrame({"variable": names, "set": np.array(SECTORS)[sectors]})
