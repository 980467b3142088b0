from itertools import combinations

import numpy as np
import pytest

from latentspark.datasets import TYPOLOGIES, ring_links
from latentspark.report.figures import draw_flows
from latentspark.report.formats import money, printable, shortened


@pytest.mark.parametrize("typology", TYPOLOGIES)
def test_drawings_fit_the_canvas_and_keep_nodes_apart(typology):
    links = ring_links(typology, np.random.default_rng(0)).astype(str)
    flows = {tuple(link): (0.5, "1", "") for link in links.tolist()}
    drawing = draw_flows(flows, dict.fromkeys(links.ravel().tolist(), "member"))
    assert len(drawing.arrows) == len(links)
    assert all(0 < node.x < drawing.width and 0 < node.y < drawing.height for node in drawing.nodes)
    gaps = [np.hypot(a.x - b.x, a.y - b.y) for a, b in combinations(drawing.nodes, 2)]
    assert min(gaps) > 3 * drawing.radius
    if typology not in ("cycle", "chain"):
        x = {node.name: node.x for node in drawing.nodes}
        assert all(x[src] < x[dst] for src, dst in flows)


def test_values_are_spelled_for_a_reader():
    assert [money(1234.5, "EUR"), money(0.00042), money(None)] == ["1,234.50 EUR", "0.00042", ""]
    assert printable("Zoë\x1b[2J") == "Zoë\\x1b[2J"
    assert shortened("DE89370400440532013000", 13) == "DE89…32013000"
