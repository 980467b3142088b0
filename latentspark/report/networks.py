"""Drawings of weighted patterns and networks, in which darker is heavier."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from latentspark.report.charts import INK, NEGATIVE, POSITIVE
from latentspark.report.figures import Arrow, Drawing, Node, Pair, arrow

_MARKED = "#f7dd8a"
_MARGIN = (45, 24)
_FAINT = 0.1  # of the heaviest weight; a lighter edge of a motif is not drawn


def _edge(
    start: complex, end: complex, radius: float, bend: float, directed: bool
) -> tuple[str, str]:
    if directed:
        return arrow(start, end, radius + 2, bend, size=radius + 3)[:2]
    return f"M{start.real:.1f} {start.imag:.1f}L{end.real:.1f} {end.imag:.1f}", ""


def draw_matrix(pattern: np.ndarray) -> dict[float, str]:
    """Return the cells of a (k, k) matrix as one SVG path for each of 12 opacities."""
    levels = np.round(12 * np.sqrt(pattern / max(pattern.max(), 1e-12)))
    shades: defaultdict[float, str] = defaultdict(str)
    for row, column in np.argwhere(levels > 1):
        shades[round(float(levels[row, column]) / 12, 2)] += f"M{column} {row}h1v1h-1z"
    return shades


def draw_motif(pattern: np.ndarray, directed: bool) -> Drawing:
    """Draw a (k, k) motif on an open arc of its walk's nodes."""
    k, size = len(pattern), 130
    radius = 4 if k <= 10 else 2
    turns = 0.75 + (1 - 1.7 / k) * (np.arange(k) / (k - 1) - 0.5)
    places = (complex(size / 2, size / 2) + 55 * np.exp(2j * math.pi * turns)).round(1).tolist()
    weights = pattern / max(pattern.max(), 1e-12)
    shown = np.argwhere((weights if directed else np.triu(weights)) > _FAINT)
    arrows = [
        Arrow(
            *_edge(places[a], places[b], radius, 0.12 * (weights[b, a] > _FAINT), directed),
            color=INK,
            title=f"{pattern[a, b]:.2f}",
            opacity=round(float(weights[a, b]), 2),
        )
        for a, b in shown
    ]
    nodes = [
        Node("", "plain" if index else "start", place.real, place.imag, 0, 0, "")
        for index, place in enumerate(places)
    ]
    return Drawing(size, size, radius, nodes, arrows)


def draw_network(weights: Mapping[Pair, float], directed: bool) -> Drawing:
    """Draw edges so that distances on the page follow distances in the graph."""
    names, ends, spots = _spread(list(weights))
    places = ((spots * [320, 250] + [40, 28]) @ [1, 1j]).round(1).tolist()
    radius, heaviest = (5 if len(names) <= 30 else 3), max(weights.values())
    arrows = [
        Arrow(
            *_edge(places[a], places[b] + 0.01, radius, 0.08 * ((dst, src) in weights), directed),
            color="#b4330f",
            title=f"{src}, {dst}: {weight:.3f}",
            opacity=round(0.1 + 0.6 * weight / heaviest, 2),
        )
        for (a, b), ((src, dst), weight) in zip(ends, weights.items(), strict=True)
    ]
    anchor = "middle" if len(names) <= 30 else ""
    nodes = [
        Node(name, "node", place.real, place.imag, place.real, round(place.imag - 9, 1), anchor)
        for name, place in zip(names, places, strict=True)
    ]
    return Drawing(400, 300, radius, nodes, arrows)


def place_nodes(pairs: Sequence[Pair], width: int, height: int) -> dict[str, complex]:
    """Place the nodes of some edges, and push them apart until their names have room."""
    if not pairs:
        return {}
    names, _, spots = _spread(pairs)
    spots, gap = spots * [width, height], 0.72 * math.sqrt(width * height / 1.5 / len(names))
    for _ in range(100):
        apart = (spots[:, None] - spots) / [1.5, 1]
        distances = np.maximum(np.linalg.norm(apart, axis=2, keepdims=True), 1e-9)
        spots += (apart / distances * np.maximum(gap - distances, 0)).sum(axis=1) * [0.3, 0.2]
        spots = spots.clip(0, [width, height])
    return dict(zip(names, ((spots + _MARGIN) @ [1, 1j]).round(1).tolist(), strict=True))


def place_in_circle(names: Sequence[str]) -> dict[str, complex]:
    turns = np.exp(2j * math.pi * (np.arange(len(names)) / len(names) - 0.25))
    places = complex(*_MARGIN) + 120 * (1 + 1j + turns)
    return dict(zip(names, places.round(1).tolist(), strict=True))


def draw_signed(
    places: Mapping[str, complex],
    weights: Mapping[Pair, float],
    marked: Collection[Pair] = (),
    *,
    directed: bool = False,
) -> Drawing:
    """Draw the edges of placed nodes in the color of their sign, and a band under some pairs."""
    arrows = [
        Arrow(*_edge(places[a], places[b], 5, 0, False), _MARKED, f"{a}, {b}: changes", width=9)
        for a, b in marked
    ]
    arrows += [
        Arrow(
            *_edge(places[a], places[b] + 0.01, 4, 0.08, directed),
            color=POSITIVE if weight > 0 else NEGATIVE,
            title=f"{a}, {b}: {weight:.2f}",
            opacity=0.85,
            width=round(0.5 + 5 * min(abs(weight), 0.8), 1),
        )
        for (a, b), weight in weights.items()
        if a in places and b in places
    ]
    nodes = [
        Node(name, "node", place.real, place.imag, place.real, round(place.imag - 9, 1), "middle")
        for name, place in places.items()
    ]
    width, height = np.add(_MARGIN, [max(n.x for n in nodes), max(n.y for n in nodes)])
    return Drawing(max(int(width), 330), int(height), 5, nodes, arrows)


def _spread(pairs: Sequence[Pair]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the nodes, the edges' ends among them, and places in the unit square."""
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    number = {name: index for index, name in enumerate(names)}
    ends = np.array([[number[src], number[dst]] for src, dst in pairs])
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), (len(names),) * 2)
    hops = shortest_path(graph.tocsr(), directed=False, unweighted=True)
    spots = _majorize(np.minimum(hops, hops[np.isfinite(hops)].max() + 1))
    return names, ends, (spots - spots.min(axis=0)) / np.maximum(np.ptp(spots, axis=0), 1e-9)


def _majorize(distances: np.ndarray) -> np.ndarray:
    """Place n points in the plane from (n, n) distances, by stress majorization (SMACOF)."""
    spots = np.random.default_rng(0).normal(size=(len(distances), 2))
    for _ in range(100):
        apart = np.hypot(*(axis[:, None] - axis for axis in spots.T))
        pulls = distances / np.maximum(apart, 1e-9)
        spots = (pulls.sum(axis=1)[:, None] * spots - pulls @ spots) / len(spots)
    return spots
