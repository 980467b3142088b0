import numpy as np
import pytest

from latentspark.datasets import TYPOLOGIES, ring_links
from latentspark.scan.typology import Shape, name_roles, name_shape


@pytest.mark.parametrize("typology", TYPOLOGIES)
def test_a_ring_keeps_its_name_beside_a_stray_link(typology):
    for seed in range(40):
        random = np.random.default_rng(seed)
        links = [tuple(link) for link in ring_links(typology, random).tolist()]
        member = int(random.choice(np.ravel(links)))
        assert name_shape(links).typology == typology
        assert name_shape([*links, (member, 99) if seed % 2 else (99, member)]).typology == typology


def test_roles_follow_the_direction_of_payment():
    links = [(1, 0), (2, 0), (0, 3), (0, 4), (4, 5)]
    assert name_shape(links) == Shape("gather-scatter", (0,))
    roles = {0: "hub", 1: "source", 2: "source", 3: "sink", 4: "intermediary", 5: "sink"}
    assert name_roles(links, name_shape(links)) == roles
