import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fkjax import criterion_map
from fkjax.selection.criteria import CentredAlignment, KernelCriterion, ProjectionCriterion
from tests import reference

WINDOW = (3, 4)
LABELS = np.array([2, 0, 1, 0, 3, 2, 0, 1, 2, 0, 1, 2])
IMAGES = (
    np.random.default_rng(0).integers(0, 100, (4, 7, 6))[LABELS]
    + np.random.default_rng(1).integers(0, 150, (12, 7, 6))
).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Contrast:
    """A user's own criterion."""

    def summarise(self, kernel, labels, classes):
        return kernel

    def score(self, summary, labels, classes):
        return jnp.sum(jnp.where(labels[:, None] == labels[None, :], summary, -summary))


CRITERIA = [
    (KernelCriterion(), reference.kernel_criterion),
    (ProjectionCriterion(), reference.projection_criterion),
    (CentredAlignment(), reference.alignment),
]


def expected(images=IMAGES, sigma=200.0, oracle=reference.kernel_criterion, stride=1):
    kernels = reference.all_kernels(images, WINDOW, sigma, stride)
    return np.reshape([oracle(kernel, LABELS) for kernel in kernels], (4 // stride + 1, -1))


@pytest.mark.parametrize(("criterion", "oracle"), CRITERIA)
def test_scores_a_sum_of_summaries_as_the_summed_kernel_despite_padding(rng, criterion, oracle):
    labels = np.insert(LABELS, [0, 5], -1)

    @jax.jit
    def score(kernels):
        return criterion.score(sum(criterion.summarise(k, labels, 5) for k in kernels), labels, 5)

    for window, sigma in [(WINDOW, 200), ((1, 1), 100)]:  # Of full rank, and of low rank.
        kernels = reference.all_kernels(IMAGES, window, sigma)[[0, 7]]
        padded = np.insert(np.insert(kernels, [0, 5], 9, axis=1), [0, 5], 9, axis=2)
        assert score(padded) == pytest.approx(oracle(kernels.sum(0), LABELS), rel=1e-3)


@pytest.mark.parametrize(
    ("criterion", "oracle"),
    [*CRITERIA[1:], (Contrast(), lambda k, y: np.where(y[:, None] == y, k, -k).sum())],
)
def test_the_map_takes_any_criterion_with_channels_and_a_stride(criterion, oracle):
    images = np.stack([IMAGES, IMAGES[:, ::-1]], 3)
    result = criterion_map(images, LABELS, WINDOW, 200.0, criterion=criterion, stride=2)
    np.testing.assert_allclose(result, expected(images, oracle=oracle, stride=2), rtol=1e-4)


@pytest.mark.parametrize(
    "labels", [LABELS, [f"né {3 - n}" for n in LABELS], LABELS + 10**17, LABELS - 2]
)
def test_the_map_matches_the_reference_for_any_labels(labels):
    np.testing.assert_allclose(criterion_map(IMAGES, labels, WINDOW, 200.0), expected(), 1e-5)


@pytest.mark.parametrize(
    "images",
    [
        IMAGES.astype(np.uint8),
        IMAGES + np.float32(1e6),
        IMAGES.astype(np.int64) + 10**12,
        IMAGES.astype(np.float64) - 1e10,
        IMAGES.tolist(),
    ],
    ids=["uint8", "float32", "int64", "float64", "list"],
)
def test_the_map_survives_integers_and_large_offsets(images):
    np.testing.assert_allclose(criterion_map(images, LABELS, WINDOW, 200.0), expected(), 1e-5)


@pytest.mark.parametrize("sigma", [30.0, 50.0, 1e4, 1e30])
def test_the_map_is_accurate_for_narrow_and_wide_kernels(sigma):
    result = criterion_map(IMAGES, LABELS, WINDOW, sigma)
    np.testing.assert_allclose(result, expected(sigma=sigma), rtol=1e-4)


@pytest.mark.parametrize("sigma", [1.0, 1e-30])
def test_the_map_is_infinite_where_nothing_is_left_between_classes(sigma):
    assert np.isposinf(criterion_map(IMAGES, LABELS, WINDOW, sigma)).all()


def test_flat_windows_score_one():
    np.testing.assert_allclose(criterion_map(IMAGES * 0, LABELS, WINDOW, 200.0), 1, rtol=1e-6)


def test_the_map_works_under_jit_and_vmap_with_traced_labels():
    def of(sigma, images, labels):
        return criterion_map(images, labels, WINDOW, sigma)

    maps = jax.jit(jax.vmap(of, (0, None, None)))(np.array([150.0, 300]), IMAGES, 7 * LABELS - 1)
    np.testing.assert_allclose(maps, [expected(sigma=150), expected(sigma=300)], rtol=1e-5)


def test_the_maps_gradients_match_finite_differences(rng):
    def total(images, sigma):
        return criterion_map(images, LABELS, WINDOW, sigma).sum()

    by_images, by_sigma = jax.jit(jax.grad(total, (0, 1)))(IMAGES, 200.0)
    nudge = 1e-3 * rng.normal(size=IMAGES.shape)
    change = (expected(IMAGES + nudge) - expected(IMAGES - nudge)).sum() / 2
    assert np.sum(by_images * nudge) == pytest.approx(change, rel=1e-3)
    change = (expected(sigma=200.01) - expected(sigma=199.99)).sum() / 0.02
    assert by_sigma == pytest.approx(change, rel=1e-3)


def test_the_map_is_float64_when_that_is_enabled():
    with jax.enable_x64(True):
        result = np.asarray(criterion_map(IMAGES.astype(np.float64), LABELS, WINDOW, 200.0))
    np.testing.assert_allclose(result, expected(), rtol=1e-12)


def test_new_values_are_not_traced_again():
    criterion_map(IMAGES, LABELS, WINDOW, 200.0)
    with jax.no_tracing():
        criterion_map(IMAGES[::-1], LABELS[::-1], list(WINDOW), 90)


def test_the_map_never_holds_every_windows_kernel():
    images, labels = jax.ShapeDtypeStruct((100, 60, 6), np.float32), np.arange(100) // 4
    run = functools.partial(
        criterion_map, labels=labels, window=WINDOW, sigma=1.0, criterion=CentredAlignment()
    )
    memory = jax.jit(run).lower(images).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 58 * 3 * 100**2 * 4 / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": LABELS[1:]}, "one label for each image"),
        ({"labels": ["a"] * 12}, "at least two classes"),
        ({"classes": 3}, "labels must be integers from -1 to 2"),
        ({"images": IMAGES * np.nan}, "NaN"),
        ({"images": IMAGES[:, 0]}, "images must be"),
        ({"images": IMAGES * 1j}, "real numbers"),
        ({"window": (8, 4)}, "fit its 7x6 image"),
        ({"window": 3}, "window must be rows and columns"),
        ({"sigma": 0}, "sigma must be one positive number"),
        ({"sigma": np.array(-1.0)}, "sigma must be one positive number"),
        ({"sigma": np.nan}, "sigma must be one positive number"),
    ],
)
def test_the_map_refuses_bad_input(changes, message):
    with pytest.raises(ValueError, match=message):
        criterion_map(
            **{"images": IMAGES, "labels": LABELS, "window": WINDOW, "sigma": 9} | changes
        )


def test_only_a_subclass_with_its_own_summary_loses_the_shortcut():
    class Doubled(KernelCriterion):
        def summarise(self, kernel, labels, classes):
            return super().summarise(kernel, labels, classes) * np.float32([[2], [1]])

    class Negated(KernelCriterion):
        def score(self, summary, labels, classes):
            return -super().score(summary, labels, classes)

    for criterion, factor in (Doubled(), 2), (Negated(), -1):
        run = functools.partial(criterion_map, IMAGES, LABELS, WINDOW, criterion=criterion)
        np.testing.assert_allclose(run(200.0), factor * expected(), rtol=1e-5)
        assert ("window_statistics" in str(jax.make_jaxpr(run)(200.0))) == (factor < 0)
