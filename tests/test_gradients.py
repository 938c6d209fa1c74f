"""Every pure function's gradient matches finite differences, and is finite on degenerate input.

A case maps data `x` and a number `t`, which scales its settings, to results that do not depend on
an eigenvector's sign or basis. Its key names the functions that it covers.
"""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import fkjax
from fkjax.eigen import leading_eigenpairs, scale
from fkjax.images import descriptors, jitter, pyramid, registration, wavelets
from fkjax.images.align import align, crop
from fkjax.images.flow import optical_flow
from fkjax.images.normalise import equalise, normalise, oval_mask
from fkjax.images.phase_congruency import phase_congruency
from fkjax.images.whitening import learn_whitening, whiten
from fkjax.kernels import functions
from fkjax.kernels.face_kernel import Terms, face_kernel, mean_distances
from fkjax.modular import pooled, voting
from fkjax.modular.maps import local_contrast
from fkjax.modular.weights import adaptive_weights, fit_face_model
from fkjax.selection.criteria import CentredAlignment, ProjectionCriterion
from fkjax.selection.weights import (
    alignment_weights,
    cosine_weights,
    covering_weights,
    held_out_loss,
    held_out_weights,
)
from fkjax.selection.windows import select_windows
from fkjax.subspaces.ckfd import ckfd, fused_distances
from fkjax.subspaces.fisher import fisher, kfd
from fkjax.subspaces.gda import gda
from fkjax.subspaces.ica import ica, ica_basis
from fkjax.subspaces.kda import kda
from fkjax.subspaces.kpca import kpca
from fkjax.subspaces.metric import Projection, Scatter, leading_axes, metric_change, transform
from fkjax.subspaces.neighbours import METRICS, class_distances, pairwise_distances
from fkjax.subspaces.subspace import project

NO_GRADIENT = {
    "take only sizes": "eye_places oval_mask sliding_regions window_masks resolution_correction",
    "choose": "init step modsffs select_windows covered_area next_pool nearest_neighbour",
    "count votes": "votes_for leave_one_out_accuracy",
    "run on the host": "threaded_phase_congruency",
}

RNG = np.random.default_rng(0)
LABELS = np.r_[np.arange(12) // 3, -1]  # With a padding row, and a fifth class that is empty.
ROWS = (RNG.normal(size=(5, 16))[LABELS] + RNG.normal(size=(13, 16))) / 4
# Equally far apart but for the first class: eigenvalues tie in a pair, in eight, and at zero.
TIED = np.c_[np.eye(13)[:, :12], np.diag([2.0, 1, 1, 1])[LABELS]] / 2
PROBES = np.float32(RNG.normal(size=(5, 16)) / 3)
IMAGES = RNG.uniform(20, 235, (4, 14, 12))
PIXELS = np.arange(16).reshape(4, 4)


def kernels(x, t):
    """Returns the Gaussian kernel of the rows, and that from the probes to them."""
    return (functions.gaussian_kernel(y, x, sigma=t) for y in (x, PROBES.astype(x.dtype)))


def gram(points):
    return points @ points.T


def fitted(fit):
    def case(x, t):
        kernel, probes = kernels(x, t)
        points = project(fit(kernel, t), jnp.concatenate([kernel[:12], probes]))
        return gram(points)

    return case


def low_rank(x, t):
    kernel = functions.linear_kernel(x[:, 10:])
    return gram(project(gda(kernel, LABELS, classes=5), kernel))


def complete(x, t):
    kernel, probes = kernels(x, t)
    both = ckfd(kernel, LABELS, classes=5)
    distances = [pairwise_distances(project(s, probes), project(s, kernel)) for s in both]
    return class_distances(fused_distances(*distances, LABELS, theta=t), LABELS, classes=5)[:, :4]


def independent(x, t):
    options = {"components": 3, "architecture": 1, "vectors": x, "steps": 20}
    return abs(ica_basis(ica(functions.linear_kernel(x), LABELS, **options), x))


def whitened(x, t):
    maps = x[:12, None, None]
    return gram(whiten(maps, *learn_whitening(maps, channels=3))[:, 0, 0])


def measured(x, t):
    axes, halves = leading_axes(x[:5]), (x[:8], x[8:])
    within, between = (Scatter(gram((rows @ axes).T), jnp.sum(rows**2)) for rows in halves)
    change = metric_change(within, between, t / 5, 5.0, 16.0)
    return gram(transform(PROBES.astype(x.dtype), Projection(x.mean(0), axes, change)))


def covered(x, t):
    masks = np.tri(4, 16, 12).reshape(4, 4, 4).astype(x.dtype)
    loss = held_out_loss(stacked(x)[0], LABELS, classes=5, ridge=t / 5)
    return covering_weights(masks, t + x[0].reshape(4, 4) ** 2), loss


def principal(x, t):
    maps, pixels = x[:12, None, :, None], np.arange(16)[None]
    subspace = pooled.pooled_pca(maps, pixels, components=3)
    return gram(pooled.pooled_coordinates(subspace, maps, pixels)[:, 0])


def windows(x, t):
    maps = x.reshape(13, 4, 4)
    gammas = t / (1 + mean_distances(maps, window=(2, 3))[0])
    terms = Terms(np.array([[0, 1], [2, 0]]), gammas, t * jnp.ones_like(gammas))
    return face_kernel(maps, maps[:5], terms, window=(2, 3))


def mapped(criterion):
    return lambda x, t: fkjax.criterion_map(
        x.reshape(13, 4, 4), LABELS, (3, 4), t, criterion=criterion, classes=5
    )


def stacked(x):
    return jax.vmap(lambda part: functions.gaussian_kernel(part, sigma=0.5))(
        x.T.reshape(4, 4, 13).mT
    )


def votes(x, t):
    known, probes = x[:12].reshape(12, 4, 4, 1), x[::3, ::-1].reshape(5, 4, 4, 1)
    options = {"method": "kpca", "components": 3, "classes": 5, "bandwidth": t}
    committee = voting.fit_committee(known, LABELS[:12], PIXELS, **options)
    weights = adaptive_weights(fit_face_model(committee, known), probes, PIXELS)
    return voting.vote_shares(committee, probes, weights, classes=5)


def registered(x, t):
    maps = registration.pose_maps(x[..., None])
    nuisances, size = t * (maps[:2] - maps[2:]), np.array(x.shape[1:])
    step = registration.learn_step(maps, nuisances, size, freedom=8)
    moved, poses = registration.register(x[..., None], step[None])
    return moved / 255, poses, registration.separation(maps, np.arange(4) // 2)


def jittered(x, t):
    return jitter.spoil(jitter.shake(x[..., None], np.arange(4), pixels=t), np.arange(4))


def aligned(x, t):
    eyes = t * jnp.array([[3.2, 4.1], [8.3, 4.6]], x.dtype)
    return crop(align(x[0], eyes, size=(8, 6)), size=(5, 7))


OF_TIED_ROWS = {
    "kpca project": fitted(lambda k, t: kpca(k, LABELS, components=3)),
    "kpca whitened": fitted(lambda k, t: kpca(k, LABELS, components=14, whiten=True)),
    "gda": fitted(lambda k, t: gda(k, LABELS, classes=5)),
    "fisher": fitted(lambda k, t: fisher(k, LABELS, classes=5, ridge=t / 10)),
    "kfd": fitted(lambda k, t: kfd(k, LABELS.clip(max=1), ridge=t / 100)),
    "kda": fitted(lambda k, t: kda(k, LABELS, classes=5, ridge=t / 10)),
    "ckfd irregular": fitted(lambda k, t: ckfd(k, LABELS, classes=5)[1]),
    "learn_whitening whiten": whitened,
    "vector_pca pooled_pca pooled_coordinates": principal,
}
OF_ROWS = {
    "ckfd fused_distances class_distances": complete,
    "gda with distinct ratios": low_rank,
    "ica": fitted(lambda k, t: ica(k, LABELS, components=3)),
    "ica_basis basis_vectors": independent,
    "pairwise_distances": lambda x, t: [
        pairwise_distances(x, x[::-1] * t, metric=m) for m in METRICS
    ],
    "linear_kernel polynomial_kernel": lambda x, t: functions.polynomial_kernel(
        x, degree=3, offset=t
    ),
    "squared_distances gaussian_kernel": lambda x, t: functions.gaussian_kernel(x, sigma=t),
    "extract window_kernel face_kernel window_sums mean_distances": windows,
    "window_statistics window_summaries": mapped(None),
    "CentredAlignment": mapped(CentredAlignment()),
    "ProjectionCriterion": mapped(ProjectionCriterion(0.01)),
    "alignment_weights": lambda x, t: alignment_weights(stacked(x), LABELS, classes=5),
    "held_out_weights": lambda x, t: held_out_weights(
        stacked(x),
        LABELS,
        classes=5,
        shares=t ** jnp.arange(4, dtype=x.dtype),
        ridge=t / 20,
        prior=t,
    ),
    "cosine_weights": lambda x, t: cosine_weights(
        jax.vmap(functions.linear_kernel)(x.T.reshape(2, 8, 13).mT),
        LABELS,
        np.arange(13) % 3,
        classes=5,
        shares=t ** jnp.arange(2, dtype=x.dtype),
        ridges=t * jnp.ones(2, x.dtype) / 2,
    ),
    "covering_weights held_out_loss": covered,
    "leading_axes metric_change transform": measured,
    "fit_committee vote_shares fit_face_model adaptive_weights": votes,
}
OF_IMAGES = {
    "align crop": aligned,
    "normalise": lambda x, t: normalise(x, oval_mask(x.shape[1:])),
    "gaussian_pyramid smear": lambda x, t: (
        pyramid.gaussian_pyramid(x),
        pyramid.smear(x[..., None], t),
    ),
    "pool local_contrast": lambda x, t: local_contrast(x),
    "smooth ridges": lambda x, t: descriptors.ridges(x),
    "sign_codes": lambda x, t: descriptors.sign_codes(x),
    "gabor_magnitudes": lambda x, t: descriptors.gabor_magnitudes(x),
    "phase_congruency": lambda x, t: phase_congruency(
        x, scales=2, orientations=1, deviations=t - 2
    ),
    "displacements move shake cover spoil": jittered,
    "gradient_orientations pose_maps learn_step advance locate register separation": registered,
    "haar inverse_haar fuse": lambda x, t: wavelets.fuse(x[0], x[1]),
    "optical_flow": lambda x, t: optical_flow(x[1:], x[0], sigma=t, ridge=t / 50),
}
CASES = OF_TIED_ROWS | OF_ROWS | OF_IMAGES


def compiled(case, x):
    """Returns the value and the gradient of a fixed mixture of the case's results."""

    def total(x, t):
        results = ravel_pytree(case(x, t))[0]
        return results @ np.cos(np.arange(results.size) ** 2).astype(x.dtype)

    # The problems are tiny, so optimising them would take far longer than running them.
    quick = {"xla_backend_optimization_level": 0, "xla_cpu_parallel_codegen_split_count": 1}
    if jax.__version_info__ < (0, 11):
        quick["xla_cpu_use_fusion_emitters"] = False
    return jax.jit(jax.value_and_grad(total, (0, 1))).lower(x, x.flat[0]).compile(quick)


@pytest.mark.parametrize("name", CASES)
def test_a_gradient_is_right_in_both_precisions_and_always_finite(rng, name):
    x, t = IMAGES if name in OF_IMAGES else ROWS, np.float64(1.1)
    single = compiled(CASES[name], np.float32(x))
    with jax.enable_x64(True):
        double = compiled(CASES[name], x)
    for point in [x, TIED] if name in OF_TIED_ROWS else [x]:
        nudge = 1e-6 * x.std() * rng.normal(size=x.shape)
        with jax.enable_x64(True):
            exact = jax.device_get(double(point, t)[1])
            for dx, dt in ((nudge, 0), (0 * nudge, 1e-6)):
                ahead, behind = (float(double(point + s * dx, t + s * dt)[0]) for s in (1, -1))
                predicted = np.sum(exact[0] * dx) + exact[1] * dt
                assert predicted == pytest.approx((ahead - behind) / 2, rel=1e-5, abs=1e-14)
        rough = single(np.float32(point), np.float32(t))[1]
        np.testing.assert_allclose(rough[0], exact[0], atol=2e-3 * abs(exact[0]).max())
        assert rough[1] == pytest.approx(exact[1], rel=2e-3, abs=1e-5)

    flat, pairs = np.full_like(x, x.flat[0]), x[np.arange(len(x)) % 2]
    patched = np.where(np.arange(x.shape[-1]) < 8, flat, x)
    for point in (0 * x, flat, patched, pairs, x[:1] + 0 * x, 99 * x):
        value, slopes = single(np.float32(point), np.float32(t))
        # The kernel criterion itself is infinite where nothing is left between the classes.
        if np.isfinite(value) or "window_statistics" not in name:
            assert np.isfinite(slopes[0]).all() and np.isfinite(slopes[1])


def test_every_pure_function_is_covered():
    page = (Path(__file__).parents[1] / "docs" / "reference.md").read_text()
    table = re.findall(
        r"^\| `.*? \| (.*)", page.split("## Pure functions")[1].split("\n## ")[0], re.M
    )
    listed = set(re.findall(r"`([a-z_]+)`", " ".join(table)))
    covered = " ".join([*CASES, *NO_GRADIENT.values(), "equalise"]).split()
    assert len(listed) > 60 and not listed - set(covered)


def test_equalise_predicts_changes_of_a_few_grey_levels(rng):
    faces, mask = np.float32(fkjax.load_sample().images[::100]), oval_mask((112, 92))
    nudge = np.float32(rng.uniform(-3, 3, faces.shape) + np.linspace(0, 4, 92))
    actual = (equalise(faces + nudge, mask) - equalise(faces - nudge, mask)) / 2
    backwards = jax.vjp(lambda x: equalise(x, mask), faces)[1]
    (predicted,) = jax.linear_transpose(backwards, faces)((nudge,))
    assert np.linalg.norm(predicted - actual) < 0.15 * np.linalg.norm(actual)


def test_a_few_eigenpairs_of_many_have_the_same_derivative(rng):
    basis = np.linalg.qr(rng.normal(size=(1024, 1024)))[0]
    matrix = (basis / np.r_[1, 2, 2, 4:1025]) @ basis.T
    nudge, probe = basis[:, :9] @ rng.normal(size=(9, 9)) @ basis[:, :9].T, basis[:, :9].sum(1)
    nudge += nudge.T

    def length(matrix):
        values, vectors = leading_eigenpairs(matrix, 3)
        return jnp.sum((np.float32(probe) @ scale(vectors, values, -0.5)) ** 2)

    ends = [np.linalg.eigh(matrix + step * nudge) for step in (1e-6, -1e-6)]
    ahead, behind = (np.sum((probe @ v[:, -3:]) ** 2 / w[-3:]) for w, v in ends)
    slope = np.float64(jax.jit(jax.grad(length))(np.float32(matrix)))
    assert np.sum(slope * nudge) == pytest.approx((ahead - behind) / 2e-6, rel=1e-4)


def test_a_search_is_a_constant_under_grad_and_vmap():
    def total(gamma, maps):
        chosen = select_windows(maps, LABELS, gamma, classes=5, window=(2, 2), size=2)
        return gamma * chosen.scores[-1], chosen.scores[-1]

    slopes = jax.vmap(jax.grad(total, (0, 1), has_aux=True), (0, None))
    (by_gamma, by_maps), scores = jax.jit(slopes)(np.array([0.5, 2]), ROWS.reshape(13, 4, 4))
    np.testing.assert_array_equal(by_gamma, scores)
    assert scores.min() > 1 and not by_maps.any()
