"""The files that the manual's examples name, generated small and with something to find."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse

from latentspark.datasets.bank import make_bank
from latentspark.datasets.cells import make_cells
from latentspark.datasets.communities import make_communities
from latentspark.datasets.factors import make_factors
from latentspark.datasets.market import make_market
from latentspark.datasets.networks import make_planted_graph
from latentspark.datasets.tensors import make_motif_graphs

Tables = Mapping[str, pd.DataFrame]


def write_examples(folder: Path) -> None:
    """Write them all to a folder, which must be new or empty."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. Give a new folder.")
    for tables in (_bank(), _graphs(), _molecules(), _market(), _tumors(folder), _cells(folder)):
        for name, table in tables.items():
            write = table.to_parquet if name.endswith(".parquet") else table.to_csv
            write(folder / name, index=False)


def _named(prefix: str, numbers: np.ndarray | range) -> np.ndarray:
    return np.char.add(prefix, np.asarray(numbers).astype(str))


def _matrix(ids: np.ndarray, values: np.ndarray, prefix: str) -> pd.DataFrame:
    return pd.DataFrame(values.round(4), pd.Index(ids, name="id")).add_prefix(prefix).reset_index()


def _bank() -> Tables:
    bank, random = make_bank(1000, n_rings=12), np.random.default_rng(0)
    ids = np.union1d(bank.transfers.src, bank.transfers.dst)
    in_ring = np.isin(ids, [*bank.truth.src, *bank.truth.dst])
    verdicts = pd.DataFrame({"id": ids, "label": np.where(in_ring, "mule", "cleared")})
    return {
        "transfers.csv": bank.transfers,
        "transfers.parquet": bank.transfers,
        "accounts.csv": pd.DataFrame({"id": ids, "age": random.integers(18, 90, len(ids))}),
        "confirmed.csv": verdicts[::2],
    }


def _graphs() -> Tables:
    def edges(src: np.ndarray, dst: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"src": src, "dst": dst})

    tables = {
        f"{name}.csv": edges(*_named("person", make_communities(size, seed=size)).T)
        for name, size in (("friends", 400), ("coauthors", 300))
    }
    graph, papers = make_planted_graph(600, 2400, within=0.7), _named("paper", range(600))
    src, dst, is_old = papers[graph.src], papers[graph.dst], np.maximum(graph.src, graph.dst) < 500
    topics = np.array(["algebra", "biology", "chemistry", "design"])[graph.classes]
    words = _matrix(papers, graph.features, "word")
    subjects = _named("subject", (3 * graph.classes + np.arange(600) % 5) % 12)
    typed = [
        edges(src, _named("author", graph.dst)).assign(type="author"),
        edges(papers, subjects).assign(type="subject"),
    ]
    proteins = _named("protein", range(600))
    return tables | {
        "cites.csv": edges(src, dst)[is_old],
        "new_cites.csv": edges(src, dst),
        "words.csv": words[:500],
        "new_words.csv": words,
        "papers.csv": pd.concat(typed),
        "topics.csv": pd.DataFrame({"id": papers, "label": topics})[:300],
        "fields.csv": pd.DataFrame({"id": papers, "label": topics})[:300],
        "purchases.csv": edges(_named("customer", graph.src), _named("product", graph.dst)),
        "ratings.csv": pd.DataFrame({"user": graph.src, "movie": graph.dst}),
        "proteins.csv": edges(proteins[graph.src], proteins[graph.dst])[100:],
        "pairs.csv": edges(proteins[graph.src], proteins[graph.dst])[:100],
        "profiles.csv": _matrix(proteins, graph.features, "tissue"),
    }


def _molecules() -> Tables:
    old, new = make_motif_graphs(100, "clique", 12), make_motif_graphs(20, "clique", 12, seed=1)
    return {
        "bonds.csv": old.edges.to_pandas(),
        "atoms.csv": old.nodes.to_pandas(),
        "toxic.csv": pd.DataFrame(old.labels.items(), columns=["graph", "label"]),
        "new_bonds.csv": new.edges.to_pandas(),
        "new_atoms.csv": new.nodes.to_pandas(),
    }


def _market() -> Tables:
    prices, sectors = make_market(10)
    return {"prices.csv": prices.round(3), "sectors.csv": sectors}


def _tumors(folder: Path) -> Tables:
    """The sets have the form and the names of MSigDB's, but generated genes."""
    planted, samples = make_factors(2, 80, 60, 3), _named("tumor", range(160))
    names = ("EPITHELIAL_MESENCHYMAL_TRANSITION", "HYPOXIA", "ESTROGEN_RESPONSE_EARLY")
    sets = [
        "\t".join([f"HALLMARK_{name}", "generated", *_named("gene", np.argsort(-loading)[:12])])
        for name, loading in zip(names, planted.loadings.T, strict=True)
    ]
    (folder / "hallmark.gmt").write_text("\n".join(sets) + "\n")
    groups = np.array(["responds", "resists"])[planted.groups]
    return {
        "expression.csv": _matrix(samples, planted.values, "gene"),
        "response.csv": pd.DataFrame({"id": samples, "group": groups}),
    }


def _cells(folder: Path) -> Tables:
    cells, barcodes = make_cells(600, 120), _named("cell", range(600))
    (tenx := folder / "filtered_matrix").mkdir()
    io.mmwrite(tenx / "matrix.mtx", sparse.coo_array(cells.values.T.astype(int)))
    (tenx / "barcodes.tsv").write_text("".join(f"{name}\n" for name in barcodes))
    (tenx / "genes.tsv").write_text("".join(f"G{n}\tgene{n}\n" for n in range(120)))
    days = (4 * cells.time).astype(int)
    return {"cells.csv": pd.DataFrame({"cell": barcodes, "day": days})}
