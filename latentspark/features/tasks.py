"""What one task does in each pass of the features job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from latentspark.engine.graphs import LayeredGraph
from latentspark.engine.passes import split
from latentspark.features import structure
from latentspark.features.communities import louvain, modularity
from latentspark.features.neighborhoods import gather, overlaps
from latentspark.graph.layers import SKELETON, each_way, forward

_MOST_READS = 2_000_000_000  # values, over all nodes, for one hop of the attributes
_FEWEST_READS = 512  # slots, for one node
_MOST_GATHERED = 10_000_000  # nodes times attributes times hops at once, at about 50 bytes each


@dataclass(frozen=True)
class Describer:
    """A graph's layers. Measures travel between passes as files of (n_nodes,) arrays."""

    graph: LayeredGraph
    directed: bool
    hops: int
    seed: int

    def measure(self, name: str) -> str:
        """Save a measure of the whole graph."""
        graph, onward = self.graph, forward(self.directed)
        match name:
            case "pagerank":
                values = structure.pagerank(graph.lists(onward))
            case "weighted_pagerank":
                values = structure.pagerank(graph.lists(onward, "weights"))
            case "component":
                values = structure.components(graph.lists(SKELETON))
            case "community":
                values = louvain(graph.lists(SKELETON, "weights"), self.seed)
            case "core":
                values = structure.core_numbers(graph.lists(SKELETON))
            case _:  # walks_2, walks_3...
                values = graph.degrees(onward).astype(np.float64)
                for _ in range(int(name.removeprefix("walks_")) - 1):
                    values = structure.neighbor_sums(graph.lists(onward), values)
        return graph.work.save_array(values)

    def share_of_sums(self, pivots: np.ndarray, n_tasks: int, task: int) -> str:
        """Save one task's share of the (n_nodes, 3) overlaps and dependencies."""
        shares = overlaps(self.graph.lists(SKELETON), task, n_tasks)
        onward = self.graph.lists(forward(self.directed))
        between = structure.dependencies(onward, pivots[task::n_tasks].copy())
        return self.graph.work.save_array(np.column_stack([shares, between]))

    def finish(
        self, shares: Sequence[str], n_pivots: int, files: Mapping[str, str]
    ) -> tuple[dict[str, str], dict[str, float]]:
        """Return the files of all the structural features, in order, and the graph's metrics."""
        graph, work = self.graph, self.graph.work
        found = {name: work.map_array(file) for name, file in files.items()}
        common, jaccard, between = np.transpose(sum(map(work.map_array, shares)))
        columns = self._degrees()
        columns |= {name: found.pop(name) for name in list(found) if name.endswith("pagerank")}
        for name in ("component", "community"):
            columns[name], columns[f"{name}_size"] = structure.by_size(found.pop(name))
        degrees = graph.degrees(SKELETON)
        columns["triangles"] = found.pop("triangles", (common / 2).astype(np.int64))
        columns["clustering"] = common / np.maximum(degrees * (degrees - 1), 1)
        columns["neighbor_similarity"] = jaccard / np.maximum(degrees, 1)
        columns["core"] = found.pop("core")
        if n_pivots:
            n_pairs = max((graph.n_nodes - 1) * (graph.n_nodes - 2), 1)
            n_sources = np.count_nonzero(graph.degrees(forward(self.directed)))
            columns["betweenness"] = between * (n_sources / n_pivots / n_pairs)
        metrics = {
            "components": int(columns["component"].max()),
            "largest_component": int(columns["component_size"].max()),
            "communities": int(columns["community"].max()),
            "modularity": modularity(graph.lists(SKELETON, "weights"), columns["community"]),
            "triangles": int(columns["triangles"].sum() // 3),
            "largest_core": int(columns["core"].max()),
        }
        return {name: work.save_array(array) for name, array in (columns | found).items()}, metrics

    def _degrees(self) -> dict[str, np.ndarray]:
        columns, layers = {}, each_way(self.directed)
        strengths = [self.graph.array(layer, "strength") for layer in layers]
        for prefix, ways in (("", list(map(self.graph.degrees, layers))), ("weighted_", strengths)):
            columns[f"{prefix}degree"] = np.sum(ways, axis=0)
            columns[f"{prefix}in_degree"], columns[f"{prefix}out_degree"] = ways[-1], ways[0]
        return columns

    def write_nodes(
        self, files: Mapping[str, str], names: Sequence[str], values_file: str | None, shard: int
    ) -> list[tuple[str, int]]:
        """Write a shard's rows, with the attributes that are the columns of `values_file`.

        Returns each file, and how many of its nodes had their far neighbors sampled.
        """
        nodes = self.graph.ranges[shard]
        parts = split(len(nodes), len(nodes) * len(names) * self.hops // _MOST_GATHERED + 1)
        return [
            self._write_part(files, names, values_file, nodes[part.start : part.stop])
            for part in parts
        ]

    def _write_part(
        self, files: Mapping[str, str], names: Sequence[str], values_file: str | None, nodes: range
    ) -> tuple[str, int]:
        work = self.graph.work
        columns = {name: work.map_array(f)[nodes.start : nodes.stop] for name, f in files.items()}
        n_sampled = 0
        if values_file:
            budget = max(_MOST_READS // (self.graph.n_nodes * len(names)), _FEWEST_READS)
            lists, values = self.graph.lists(SKELETON), work.map_array(values_file)
            counts, sums, maxima, n_sampled = gather(
                lists, nodes.start, nodes.stop, values, self.hops, budget
            )
            counts[counts == 0] = np.nan
            maxima[np.isnan(counts)] = np.nan
            for column, name in enumerate(names):
                columns[f"{name}_sum_1"] = sums[0, column]
                for hop in range(self.hops):
                    columns[f"{name}_mean_{hop + 1}"] = sums[hop, column] / counts[hop, column]
                    columns[f"{name}_max_{hop + 1}"] = maxima[hop, column]
        return self.graph.save_nodes(nodes, columns), n_sampled
