"""What makes a scan hard: the ways rings hide, and the ordinary bursts that look like rings.

Each function takes a ledger of `id`, `src`, `dst`, `time` and `amount`, generated or real.
"""

import numpy as np
import pandas as pd

EVASIONS = ("payback", "token", "split")
BURSTS = ("month-end", "seen-once", "one-off", "sprees", "bonus")
DAY = pd.Timedelta(days=1)

Ledgers = tuple[pd.DataFrame, pd.DataFrame]


def add_transfers(transfers: pd.DataFrame, extra: pd.DataFrame) -> pd.DataFrame:
    """Append transfers under new ids."""
    ids = transfers.id.max() + 1 + np.arange(len(extra))
    return pd.concat([transfers, extra.assign(id=ids)], ignore_index=True)


def _add_to_rings(transfers: pd.DataFrame, truth: pd.DataFrame, extra: pd.DataFrame) -> Ledgers:
    """Append transfers that have a `ring` and a `typology` to both a ledger and its truth."""
    ledger = add_transfers(transfers, extra[transfers.columns.drop("id")])
    extra = extra.assign(id=ledger.id[len(transfers) :].to_numpy())
    return ledger, pd.concat([truth, extra[truth.columns]], ignore_index=True)


def with_evasion(
    transfers: pd.DataFrame, truth: pd.DataFrame, evasion: str, random: np.random.Generator
) -> Ledgers:
    """Disguise every ring transfer, and return the ledger and its truth.

    "payback" returns 1 to 5% within two days; "token" sends 1 to 10 units 35 days earlier; and
    "split" pays it in three uneven parts on consecutive days.
    """
    rings = truth.loc[truth.typology != "unusual", ["id", "ring", "typology"]].merge(transfers)
    size = len(rings)
    match evasion:
        case "payback":
            extra = rings.rename(columns={"src": "dst", "dst": "src"})
            extra["time"] += random.integers(3, size=size) * DAY
            extra["amount"] = (rings.amount * random.uniform(0.01, 0.05, size)).round(2)
        case "token":
            extra = rings.assign(time=rings.time - 35 * DAY, amount=random.integers(1, 11, size))
        case "split":
            parts = (random.dirichlet([5] * 3, size).T * rings.amount.to_numpy()).round(2)
            first = transfers.id.map(pd.Series(parts[0], rings.id))
            transfers = transfers.assign(amount=first.fillna(transfers.amount))
            extra = pd.concat(
                rings.assign(time=rings.time + day * DAY, amount=parts[day]) for day in (1, 2)
            )
        case _:
            raise ValueError(f"An evasion is one of {EVASIONS}, not {evasion!r}.")
    return _add_to_rings(transfers, truth, extra)


def with_pass_through(
    transfers: pd.DataFrame, truth: pd.DataFrame, random: np.random.Generator, n_hops: int = 5
) -> Ledgers:
    """Send a large sum, less 1 to 3% a hop, down a chain of pairs that deal throughout anyway."""
    times = transfers.groupby(["src", "dst"]).time.agg(["min", "max"])
    first, length = transfers.time.min(), transfers.time.max() - transfers.time.min()
    standing = times[times["max"] - times["min"] > length / 2].reset_index()
    taken = {*truth.src, *truth.dst}
    standing = standing[~standing.src.isin(taken) & ~standing.dst.isin(taken)]
    payees = standing.groupby("src").dst.agg(list)
    for _ in range(100_000):
        chain = [payees.index[random.integers(len(payees))]]
        while onward := [to for to in payees.get(chain[-1], ()) if to not in chain]:
            chain.append(onward[random.integers(len(onward))])
            if len(chain) > n_hops:
                ring = pd.DataFrame({"src": chain[:-1], "dst": chain[1:], "typology": "chain"})
                days = np.cumsum(random.uniform(0.2, 1.2, n_hops))
                ring["time"] = (first + length * random.uniform(0.5, 0.9) + days * DAY).astype(
                    transfers.time.dtype
                )
                kept = np.cumprod(random.uniform(0.97, 0.99, n_hops))
                ring["amount"] = (10 * transfers.amount.quantile(0.99) * kept).round(2)
                ring["ring"] = truth.ring.max() + 1 if len(truth) else 0
                return _add_to_rings(transfers, truth, ring)
    raise ValueError(f"This ledger has no chain of {n_hops} standing pairs.")


def with_fresh_mules(
    transfers: pd.DataFrame, truth: pd.DataFrame, random: np.random.Generator, n_mules: int = 12
) -> Ledgers:
    """Let an account pay, within three days, some accounts that are seen nowhere else."""
    number = truth.ring.max() + 1 if len(truth) else 0
    ring = transfers.sample(n_mules, random_state=random).assign(ring=number, typology="fan-out")
    ring["src"] = random.choice(np.unique(transfers.src))
    ring["dst"] = [f"MULE{number}-{mule}" for mule in range(n_mules)]
    ring["time"] = ring.time.iloc[0] + pd.to_timedelta(random.integers(72, size=n_mules), "h")
    return _add_to_rings(transfers, truth, ring)


def with_burst(transfers: pd.DataFrame, burst: str, random: np.random.Generator) -> pd.DataFrame:
    """Add one kind of ordinary burst.

    - "month-end": a tenth more transfers, between strangers, in each month's last two days.
    - "seen-once": 20,000 payees that are paid once and never seen again.
    - "one-off": two single payments an account, to 1,000 merchants of very unequal size.
    - "sprees": three accounts in ten take up new payees in sprees of a day, about monthly.
    - "bonus": five accounts each pay 500 others on one day.
    """
    accounts = np.unique(transfers.src)
    first, last = transfers.time.min(), transfers.time.max()

    def anyone(size: int) -> np.ndarray:
        return random.choice(accounts, size)

    def anytime(size: int) -> np.ndarray:
        return random.choice(transfers.time.to_numpy(), size)

    def runs(payers: np.ndarray, sizes: np.ndarray | int) -> tuple[np.ndarray, ...]:
        src = np.repeat(payers, sizes)
        hours = random.integers(24, size=len(src)).astype("timedelta64[h]")
        return src, anyone(len(src)), np.repeat(anytime(len(payers)), sizes) + hours

    match burst:
        case "month-end":
            size = len(transfers) // 10
            peaks = transfers.time[transfers.time.dt.day >= transfers.time.dt.days_in_month - 1]
            src, dst, time = anyone(size), anyone(size), random.choice(peaks.to_numpy(), size)
        case "seen-once":
            src, time = anyone(20_000), anytime(20_000)
            dst = np.char.add("ONCE", np.arange(20_000).astype(str))
        case "one-off":
            src, time = anyone(2 * len(accounts)), anytime(2 * len(accounts))
            dst = np.char.add("SHOP", (1000 * random.random(len(src)) ** 3).astype(int).astype(str))
        case "sprees":
            lively = anyone(3 * len(accounts) // 10)
            payers = np.repeat(lively, random.poisson((last - first).days / 30, len(lively)))
            src, dst, time = runs(payers, random.geometric(0.4, len(payers)))
        case "bonus":
            src, dst, time = runs(anyone(5), 500)
        case _:
            raise ValueError(f"A burst is one of {BURSTS}, not {burst!r}.")
    amounts = random.choice(transfers.amount.to_numpy(), len(src))
    extra = pd.DataFrame({"src": src, "dst": dst, "time": time, "amount": amounts})
    return add_transfers(transfers, extra[(extra.src != extra.dst) & (extra.time <= last)])
