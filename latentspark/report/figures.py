"""The geometry of small graphs, and of flows in time. `figures.html` turns it into SVG."""

import cmath
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

WIDTH = 620
MARGIN = 105  # room for labels at the sides
MOST_LABELS = 32  # with more arrows than this, only their colors show the order

Pair = tuple[str, str]
Places = dict[str, complex]


@dataclass(frozen=True)
class Node:
    name: str
    role: str
    x: float
    y: float
    label_x: float
    label_y: float
    anchor: str


@dataclass(frozen=True)
class Arrow:
    """An arrow's line and head as SVG paths, and its label, if it has one, at `spot`."""

    line: str
    head: str
    color: str
    title: str
    label: str = ""
    spot: complex = 0j
    opacity: float = 1.0
    width: float = 1.5


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    radius: float
    nodes: list[Node]
    arrows: list[Arrow]


def time_color(share: float) -> str:
    """Return a color from teal at 0 through violet to orange at 1."""
    stops = np.array([[15, 140, 150], [105, 85, 190], [225, 105, 30]])
    return "#{:02x}{:02x}{:02x}".format(*(int(np.interp(share, [0, 0.5, 1], c)) for c in stops.T))


def arrow(
    start: complex, end: complex, gap: float, bend: float, size: float = 8.0
) -> tuple[str, str, np.ndarray]:
    """Return the line and head of an arrow that stops `gap` short, and places for its label."""
    control = (start + end) / 2 + (end - start) * bend * 1j
    leaving, arriving = control - start, end - control
    tail, tip = start + gap * leaving / abs(leaving), end - gap * arriving / abs(arriving)
    back = -size * arriving / abs(arriving)
    along = np.array([0.5, 0.6, 0.4, 0.7, 0.3, 0.78, 0.22, 0.14])  # the best first
    spots = (1 - along) ** 2 * tail + 2 * along * (1 - along) * control + along**2 * tip

    def at(place: complex) -> str:
        return f"{place.real:.1f} {place.imag:.1f}"

    line = f"M{at(tail)}Q{at(control)} {at(tip + 0.8 * back)}"
    head = f"M{at(tip)}L{at(tip + back * (1 + 0.42j))}L{at(tip + back * (1 - 0.42j))}Z"
    return line, head, spots.round(1)


def _layers(pairs: Sequence[Pair]) -> list[list[str]] | None:
    """Put nodes in columns so that every arrow points right, or return None if none can be."""
    payers: defaultdict[str, set[str]] = defaultdict(set)
    for src, dst in pairs:
        payers[src] |= set()
        payers[dst].add(src)
    columns: list[list[str]] = []
    placed: dict[str, float] = {}  # each node's height in its column, from 0 to 1
    while waiting := [node for node in payers if node not in placed]:
        ready = [node for node in waiting if payers[node] <= placed.keys()]
        if not ready:
            return None
        ready.sort(key=lambda node: np.mean([placed[src] for src in payers[node]] or 0).round(6))
        placed |= {node: (index + 0.5) / len(ready) for index, node in enumerate(ready)}
        columns.append(ready)
    return columns


def _round_trip(pairs: Sequence[Pair]) -> list[str]:
    """Order nodes depth first along the arrows, so that a cycle or chain follows the circle."""
    order: dict[str, None] = {}
    waiting = [node for pair in reversed(pairs) for node in reversed(pair)]
    while waiting:
        if (node := waiting.pop()) not in order:
            order[node] = None
            waiting += [dst for src, dst in reversed(pairs) if src == node]
    return list(order)


def lay_out(pairs: Sequence[Pair], roles: Mapping[str, str]) -> tuple[int, list[Node], bool]:
    """Place the nodes of pairs given in time order; return the height, and whether in columns."""
    columns = _layers(pairs)
    nodes = []
    if columns and len(columns) <= 5:
        height = int(np.clip(30 * max(map(len, columns)) + 40, 340, 760))
        for depth, column in enumerate(columns):
            x = MARGIN + (WIDTH - 2 * MARGIN) * depth / (len(columns) - 1)
            for index, name in enumerate(column):
                y = round(20 + (height - 40) * (index + 0.5) / len(column), 1)
                label = (x, y - 12, "middle")
                if depth in (0, len(columns) - 1):
                    label = (x + 13, y + 4, "start") if depth else (x - 13, y + 4, "end")
                nodes.append(Node(name, roles[name], x, y, *label))
        return height, nodes, True
    order = _round_trip(pairs)
    height = int(np.clip(16 * len(order) + 170, 320, 460))
    for index, name in enumerate(order):
        way = cmath.exp(2j * math.pi * (index / len(order) - 0.25))
        x = round(WIDTH / 2 + (WIDTH / 2 - MARGIN - 20) * way.real, 1)
        y = round(height / 2 + (height / 2 - 32) * way.imag, 1)
        anchor = "middle" if abs(way.real) < 0.1 else "start" if way.real > 0 else "end"
        label = (round(x + 14 * way.real, 1), round(y + 4 + 18 * way.imag, 1), anchor)
        nodes.append(Node(name, roles[name], x, y, *label))
    return height, nodes, False


def draw_flows(flows: Mapping[Pair, tuple[float, str, str]], roles: Mapping[str, str]) -> Drawing:
    """Draw pairs given in time order, each with its share of the span, a label and a title."""
    height, nodes, in_columns = lay_out(list(flows), roles)
    places = {node.name: complex(node.x, node.y) for node in nodes}
    column_width = min((abs(a.x - b.x) for a in nodes for b in nodes if a.x != b.x), default=1)
    radius = 7.0 if len(nodes) <= 50 else 4.0
    taken = list(places.values())
    arrows = []
    for (src, dst), (share, label, title) in flows.items():
        skips = in_columns and abs((places[dst] - places[src]).real) > 1.5 * column_width
        bend = -0.18 if skips else 0.06 if (dst, src) in flows else 0.0
        line, head, spots = arrow(places[src], places[dst], radius + 2, bend)
        room = np.abs(spots[:, None] - taken).min(axis=1)
        taken.append(complex(spots[np.minimum(room, 19).argmax()]))  # the first with room enough
        label = label if len(flows) <= MOST_LABELS else ""
        arrows.append(Arrow(line, head, time_color(share), title, label, taken[-1]))
    return Drawing(WIDTH, height, radius, nodes, arrows)
