import numpy as np
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from fkjax.modular.modules import Blocks, pixel_numbers
from fkjax.modular.pooled import pooled_coordinates, pooled_pca, vector_pca
from fkjax.subspaces.subspace import project
from tests.lowering import assert_portable

PIXELS = pixel_numbers(Blocks((3, 3)), (6, 6))


def coordinates(maps):
    return pooled_coordinates(pooled_pca(maps, PIXELS, components=4), maps, PIXELS)


def test_the_pooled_basis_is_a_pca_of_all_blocks(rng):
    maps = rng.normal(size=(10, 6, 6, 1)).astype("f")
    blocks = maps.reshape(10, 2, 3, 2, 3).swapaxes(2, 3).reshape(40, 9)
    expected = PCA(4).fit_transform(blocks.astype(float)).reshape(10, 4, 4)
    np.testing.assert_allclose(np.abs(coordinates(maps)), np.abs(expected), atol=1e-4)
    assert_portable(coordinates, maps)


def test_directions_without_variance_are_left_out(rng):
    vectors, probes = rng.normal(size=(3, 9)), rng.normal(size=(5, 9))
    found = project(vector_pca(vectors, components=20), probes)
    np.testing.assert_allclose(pdist(found), pdist(PCA(2).fit(vectors).transform(probes)), 1e-4)
