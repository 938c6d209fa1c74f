"""Independent component analysis in Bartlett's two architectures. Match by cosine distance."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.numerics import as_float, divide, matmul, norm
from fkjax.shapes import Kernel, Labels, Scalar
from fkjax.subspaces.kpca import kpca
from fkjax.subspaces.subspace import Subspace, basis_vectors, project, without_padding


@functools.partial(jax.jit, static_argnames=("components", "architecture", "steps"))
def ica(
    kernel: Kernel,
    labels: Labels,
    *,
    components: int,
    architecture: int = 2,
    vectors: Real[ArrayLike, "images pixels"] | None = None,
    steps: int = 300,
) -> Subspace:
    """Returns `components` independent directions after PCA.

    Architecture 2 unmixes the whitened PCA coefficients, so the coordinates are independent.
    Architecture 1 unmixes the eigenvectors, so the basis images are: it needs the `vectors`
    whose linear kernel is given. `labels` only marks padding. Costs O(images^3), and per step
    O(components^2) for each pixel (1) or image (2).

    A gradient goes back through all `steps`. With dozens of components they may not settle, and
    then it is sensitive to rounding, or even overflows: use float64 or fewer components.
    """
    kernel, real = without_padding(kernel, labels)
    principal = kpca(kernel, labels, components=components, whiten=architecture == 2)
    if architecture == 2:
        points = jnp.where(real[:, None], project(principal, kernel), 0)
        rotation = _infomax(points, real.sum(), steps).T
    elif architecture == 1 and vectors is not None:
        eigenvectors = basis_vectors(principal, jnp.where(real[:, None], as_float(vectors), 0))
        pixels = eigenvectors.shape[1]
        rotation = jnp.linalg.inv(_infomax(eigenvectors.T * pixels**0.5, pixels, steps))
    else:
        raise ValueError(
            f"architecture must be 2, or 1 together with the training `vectors`, got "
            f"{architecture} {'without' if vectors is None else 'with'} them."
        )
    return Subspace(matmul(principal.coefficients, rotation), matmul(principal.offset, rotation))


@jax.jit
def ica_basis(
    subspace: Subspace, vectors: Real[ArrayLike, "images pixels"]
) -> Float[Array, "dims pixels"]:
    """Returns the basis images: weighted by an image's coordinates, they rebuild it.

    They differ from `basis_vectors`, the filters that give the coordinates, because ICA's
    directions are not orthonormal.
    """
    filters = basis_vectors(subspace, vectors)
    return matmul(jnp.linalg.pinv(matmul(filters, filters.T), hermitian=True), filters)


def _infomax(
    points: Float[Array, "rows dims"], count: Scalar, steps: int
) -> Float[Array, "dims dims"]:
    """Returns W that makes u = W x independent and logistic, for white `points`.

    Follows the natural gradient, (E[tanh(u / 2) u'] - I) W, which needs no inverse. `count` rows
    are real and the others zero.
    """
    identity = jnp.eye(points.shape[1], dtype=points.dtype)
    # Without data to hold it back, an unused dimension would grow for ever.
    target = jnp.where(jnp.any(points != 0, axis=0)[None, :], identity, 0)

    def step(_: Array, carry: tuple[Array, Array]) -> tuple:
        unmixing, velocity = carry
        sources = matmul(points, unmixing.T)
        gradient = divide(matmul(jnp.tanh(sources / 2).T, sources), count) - target
        # Clipped descent with momentum. The clipping of optax has no derivative at zero.
        velocity = 0.8 * velocity + gradient / jnp.maximum(norm(gradient), 1)
        return unmixing + matmul(-0.3 * velocity, unmixing), velocity

    # A logistic source has a standard deviation of about 1.8.
    return jax.lax.fori_loop(0, steps, step, (1.8 * identity, 0 * identity))[0]
