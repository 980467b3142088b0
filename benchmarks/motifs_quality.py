"""How well the motifs fit, rebuild and denoise: `python -m benchmarks.motifs_quality DATA`.

DATA holds the public graphs under graphs/. All settings are the defaults.
"""

import sys
from pathlib import Path

import pandas as pd

from benchmarks import denoising
from latentspark.motifs import find_motifs

# AUC for +ER, +WS and -ER, read by eye from Figure 9 of a preprint of Lyu et al. (2024). Those
# are areas under the convex hull of the ROC curve, and so a little higher than plain ones.
PAPER = {
    "caltech": (0.88, 0.83, 0.91),
    "facebook": (0.94, 0.97, 0.97),
    "arxiv": (0.81, 0.80, 0.89),
    "coronavirus_ppi": (0.97, 0.94, 0.91),
}
OTHERS = ("cora", "citeseer", "blogcatalog")
SEED = 1


def main(folder: Path) -> None:
    graphs = {name: denoising.read_graph(folder, name) for name in [*PAPER, *OTHERS]}
    fits = {name: find_motifs(*graphs[name].T, predict_links=0)[1] for name in PAPER}
    shown = ["patch_error", "random_patch_error", "jaccard", "threshold", "patches", "path_share"]
    print(pd.DataFrame.from_dict(fits, orient="index")[shown].round(3).to_string(), flush=True)

    rows = {}
    for name, edges in graphs.items():
        edges = denoising.largest_component(edges)
        for kind, paper in zip(denoising.KINDS, PAPER.get(name, (None,) * 3), strict=True):
            alone = denoising.measure(edges, kind, SEED, motif_features=False, samples=1)["ours"]
            rows[name, kind] = denoising.measure(edges, kind, SEED) | {
                "no_motifs": alone,
                "light": denoising.measure(edges, kind, SEED, effort="light")["ours"],
                "paper": paper,
            }
    table = pd.DataFrame.from_dict(rows, orient="index")
    best = table[["jaccard", "adamic_adar", "attachment"]].max(axis=1)
    table = table.assign(lead=table.ours - best, error_ratio=(1 - table.ours) / (1 - best))
    print(table.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "graphs")
