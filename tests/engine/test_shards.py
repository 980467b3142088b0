import numpy as np
import pyarrow as pa
import pytest

from latentspark.engine.blocks import write_blocks
from latentspark.engine.passes import Engine, split
from latentspark.engine.shards import shard_graph
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.graph.adjacency import offsets

ODD_IDS = ["007", "7", "8000E10", "Zoë", "東京", "<script>", "a b", "😀", "\uffee", "A" * 300]


def keep_everything(edges):
    counts = np.bincount(edges.node - edges.nodes.start, minlength=len(edges.nodes))
    arrays = {"indptr": offsets(counts), "neighbor": edges.neighbor, "outward": edges.outward}
    return arrays | edges.values, len(edges.node)


def build(work, src, dst, n_blocks, partitions):
    table = pa.table({"src": src, "dst": dst, "row": np.arange(len(src))})
    parts = [table[part.start : part.stop] for part in split(len(table), n_blocks)]
    blocks = [block for part in parts for block in write_blocks(work, part.to_batches())]
    return shard_graph(Engine(work, partitions), blocks, keep_everything)


@pytest.mark.parametrize(("n_blocks", "partitions"), [(1, 1), (1, 7), (5, 3), (4, 500)])
def test_shards_hold_every_edge_from_both_ends_with_ids_in_order(n_blocks, partitions):
    random = np.random.default_rng(partitions)
    src, dst = random.choice(ODD_IDS + [str(n) for n in range(40)], (2, 400)).tolist()
    with open_workspace() as work:
        graph, _ = build(work, src, dst, n_blocks, partitions)
        ids = graph.ids().to_pylist()
        indptr, neighbor, outward, row = graph.map(
            ["indptr", "neighbor", "outward", "row"]
        ).values()
    assert ids == sorted({*src, *dst})
    node = np.repeat(np.arange(len(ids)), np.diff(indptr))
    assert np.all(np.diff(node * len(ids) + neighbor) >= 0)
    for seen, near, far in ((outward, src, dst), (~outward, dst, src)):
        edges = sorted(zip(row[seen], node[seen], neighbor[seen], strict=True))
        assert [(ids[a], ids[b]) for _, a, b in edges] == list(zip(near, far, strict=True))


def test_shards_are_balanced_by_edges_and_not_by_nodes():
    random = np.random.default_rng(0)
    src, dst = np.char.zfill((5000 * random.random((2, 40_000)) ** 2).astype(int).astype(str), 4)
    with open_workspace() as work:
        _, sizes = build(work, src, dst, 3, 4)
    assert len(sizes) == 4
    assert max(sizes) < 1.15 * min(sizes)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_graph_that_will_not_fit_the_disk_is_refused(in_place, monkeypatch):
    src, dst = np.random.default_rng(0).integers(100, size=(2, 5000)).astype(str)
    monkeypatch.setattr(Engine, "_free_bytes", lambda _: 100_000)
    with open_workspace(on_one_machine=in_place) as work:
        build(work, src[:500], dst[:500], 2, 2)
        with pytest.raises(InputError, match=r"needs [\d.]+ GB on the disk of each machine"):
            build(work, src, dst, 2, 2)
