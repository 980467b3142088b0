import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment, nnls
from sklearn.decomposition import sparse_encode

from latentspark.graph.patches import Layout
from latentspark.motifs import Dictionary, code_patches, learn_dictionary
from latentspark.motifs.coding import code_packed


def planted(seed):
    random = np.random.default_rng(seed)
    motifs = np.kron(np.eye(6), np.ones(5))[:, random.permutation(30)]
    codes = random.random((4000, 6)) < np.linspace(0.35, 0.1, 6)
    return motifs / np.sqrt(5), (codes @ motifs).astype(np.float32)


@pytest.mark.parametrize("seed", range(6))
def test_planted_motifs_are_recovered(seed, device):
    truth, patches = planted(seed)
    dictionary = learn_dictionary(patches, rank=6, sparsity=0.2, seed=seed, device=device)
    likeness = truth @ dictionary.motifs.T
    planted_order, learned_order = linear_sum_assignment(-likeness)
    assert likeness[planted_order, learned_order].min() > 0.97
    assert learned_order[0] < learned_order[-1]  # the commonest is more dominant than the rarest
    assert dictionary.dominance.sum() == pytest.approx(1)
    assert code_patches(patches, dictionary).relative_error() < 0.15


def test_blank_patches_give_finite_motifs():
    assert np.isfinite(learn_dictionary(np.zeros((50, 12)), rank=3).motifs).all()


@pytest.mark.parametrize("sparsity", [0.0, 0.5])
def test_codes_agree_with_peers(sparsity):
    random = np.random.default_rng(0)
    motifs = random.random((8, 30)) ** 4
    motifs /= np.linalg.norm(motifs, axis=1, keepdims=True)
    patches = (random.random((50, 30)) < 0.3).astype(float)
    coded = code_patches(patches, Dictionary(motifs.astype(np.float32), np.ones(8), sparsity))
    if sparsity:
        peer = sparse_encode(patches, motifs, algorithm="lasso_cd", alpha=sparsity, positive=True)
    else:
        peer = np.array([nnls(motifs.T, patch)[0] for patch in patches])
    np.testing.assert_allclose(coded.codes, peer, atol=2e-3)
    np.testing.assert_allclose(coded.rebuilt, peer @ motifs, atol=2e-3)


def test_repeated_patches_are_coded_once():
    _, patches = planted(0)
    dictionary = learn_dictionary(patches, rank=6, n_rounds=5)
    packed = np.packbits(patches.astype(bool), axis=1, bitorder="little")
    coded, which = code_packed(packed, Layout(6, directed=True), dictionary)
    assert len(coded.codes) <= 2**6
    assert np.array_equal(coded.codes[which], code_patches(patches, dictionary).codes)
