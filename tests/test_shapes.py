"""The tests run with checked shapes and without implicit promotion."""

import jax.numpy as jnp
import numpy as np
import pytest
from jaxtyping import TypeCheckError

from fkjax.images.normalise import normalise
from fkjax.images.whitening import whiten


def test_a_shape_that_would_broadcast_is_caught():
    with pytest.raises(TypeCheckError, match="mean"):
        whiten(np.ones((2, 3, 4, 5)), np.ones((3, 1, 5)), np.eye(5))


def test_our_own_refusal_comes_before_the_checkers():
    with pytest.raises(ValueError, match=r"images must be \[images, height, width\]"):
        normalise(np.ones((3, 4)))


def test_promotion_is_strict():
    with pytest.raises(ValueError, match="rank_promotion"):
        jnp.ones((2, 2)) + jnp.ones(2)
    with pytest.raises(ValueError, match="dtype promotion"):
        jnp.ones(2) + jnp.arange(2)
