import jax
import numpy as np
import pytest

from fkjax.eigen import leading_eigenpairs

SIZE, COUNT = 1024, 12
SPECTRA = {
    "falling": 1 / np.arange(1, SIZE + 1),
    "nearly flat": np.linspace(1, 0.5, SIZE),
    "low rank": np.r_[5.0, 3, 1, np.zeros(SIZE - 3)],
    "indefinite": np.r_[1 / np.arange(1, 41), np.zeros(SIZE - 70), np.full(30, -2.0)],
}


@pytest.mark.parametrize("name", SPECTRA)
def test_a_few_eigenpairs_of_a_known_spectrum(rng, name):
    basis = np.linalg.qr(rng.normal(size=(SIZE, SIZE)))[0]
    matrix = (basis * SPECTRA[name]) @ basis.T
    values, vectors = jax.jit(leading_eigenpairs, static_argnums=1)(np.float32(matrix), COUNT)
    values, vectors = np.float64(values).diagonal(), np.float64(vectors)
    np.testing.assert_allclose(values, SPECTRA[name][:COUNT], atol=1e-5)
    np.testing.assert_allclose(matrix @ vectors, vectors * values[None], atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(COUNT), atol=1e-5)
