"""A whole fit, and its scores, as two pure functions for `jit`, `vmap` and `grad`."""

from collections.abc import Mapping
from typing import Any

from jaxtyping import Array, ArrayLike, Float, Int, Real

from fkjax import recipes
from fkjax.recognition.faces import named_arrays, numbered, prepare
from fkjax.recognition.recipe import BatchedTerms, Fitted, Recipe, learn_faces, score_faces
from fkjax.tracing import on_device, traced


def learn(
    recipe: Recipe,
    images: Real[ArrayLike, "images height width *bands"],
    labels: Int[ArrayLike, " images"],
    *,
    embeddings: Real[ArrayLike, "images dimensions"] | None = None,
    arrays: Mapping[str, Any] | None = None,
    terms: BatchedTerms | None = None,
) -> Fitted:
    """Returns what `fit` keeps as `model.fitted`: features, terms and discriminant.

    The images and arrays may be traced, and so may the recipe's bandwidths and ridges.

    >>> import fkjax, jax
    >>> images, labels = fkjax.load_sample().images[:40:5], [0, 0, 1, 1, 2, 2, 3, 3]
    >>> def learn(bandwidth):
    ...     return fkjax.learn(fkjax.recipes.gda(bandwidth=bandwidth), images, labels)
    >>> jax.vmap(learn)(jax.numpy.array([2.0, 8.0, 32.0])).terms.gammas.shape
    (3, 1, 1)

    Args:
        recipe: one of `fkjax.recipes`, or your own.
        images: aligned, and of one size.
        labels: concrete, since they fix every shape. The classes are the distinct ones, sorted.
        embeddings: a pretrained network's vectors, as for `fit`.
        arrays: further maps by name, as for `fit`.
        terms: the windows, gammas and weights of a fit of this recipe to these people, to use in
            place of a search.
    """
    given = named_arrays(embeddings, arrays)
    recipe = recipes.with_arrays(recipe, tuple(given))
    faces = prepare(images, recipe.size, given)
    numbers = numbered(labels, len(faces))
    if terms is not None and len(terms.batches) != numbers.max() + 1:
        raise ValueError(f"terms are of {len(terms.batches)} people, not {numbers.max() + 1}")
    if terms is not None and len(terms.weights) > 1 and traced(terms.batches):
        raise ValueError("terms.batches fixes shapes, so close over it; the rest may be traced")
    return learn_faces(recipe, faces, numbers, terms=terms)[0]


def apply(
    fitted: Fitted,
    images: Real[ArrayLike, "images height width *bands"],
    *,
    embeddings: Real[ArrayLike, "images dimensions"] | None = None,
    arrays: Mapping[str, Any] | None = None,
) -> Float[Array, "images classes"]:
    """Returns the `scores` of aligned images of any one size. Every argument may be traced.

    Images are rounded to 256 grey levels, as in `fit`. Gradients pass through that unchanged.

    >>> import fkjax, jax
    >>> images = fkjax.load_sample().images
    >>> fitted = fkjax.learn(fkjax.recipes.gda(), images[:40:5], [0, 0, 1, 1, 2, 2, 3, 3])
    >>> jax.jit(fkjax.apply)(fitted, images[[4, 34]]).argmax(1).tolist()
    [0, 3]
    """
    if not isinstance(fitted, Fitted):
        raise ValueError(f"fitted must be a model's .fitted or come from learn, not {fitted!r}")
    faces = fitted.features.prepare(images, named_arrays(embeddings, arrays))
    return on_device(score_faces(fitted, faces))
