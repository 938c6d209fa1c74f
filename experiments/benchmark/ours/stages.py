"""The pure stages that a fit spends its time in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmark.case import Job
from experiments.benchmark.peers.preprocessing import pyramid
from experiments.benchmark.peers.window_kernels import mean_distance
from experiments.benchmark.workload import Workload
from fkjax.images import descriptors, flow, normalise, phase_congruency, registration, wavelets
from fkjax.images.pyramid import gaussian_pyramid, smear
from fkjax.kernels import functions, statistics
from fkjax.selection import weights, windows
from fkjax.subspaces import ckfd, fisher, gda, ica, kda, kpca, metric

_WINDOW = 12, 16


class Given(NamedTuple):
    """A gallery, with its arrays on the device."""

    images: jax.Array  # [images, 88, 72]
    maps: jax.Array  # [images, 44, 36, 1]
    kernel: jax.Array  # [images, images]
    labels: jax.Array
    classes: int
    gamma: float


STAGES: dict[str, Callable[[Given], Any]] = {
    "images.equalise": lambda g: normalise.equalise(g.images),
    "images.gaussian_pyramid": lambda g: gaussian_pyramid(g.images),
    "images.smear": lambda g: smear(g.maps, 1.0),
    "images.gradient_orientations": lambda g: descriptors.gradient_orientations(g.images),
    "images.ridges": lambda g: descriptors.ridges(g.images),
    "images.sign_codes": lambda g: descriptors.sign_codes(g.images),
    "images.gabor_magnitudes": lambda g: descriptors.gabor_magnitudes(g.images),
    "images.phase_congruency": lambda g: phase_congruency.phase_congruency(g.images),
    "images.optical_flow": lambda g: flow.optical_flow(g.images, g.images[0]),
    "images.pose_maps": lambda g: registration.pose_maps(g.images[..., None]),
    "images.haar": lambda g: wavelets.haar(g.images),
    "kernels.window_statistics": lambda g: statistics.window_statistics(
        g.maps, g.labels, g.gamma, classes=g.classes, window=_WINDOW
    ),
    "selection.select_windows": lambda g: windows.select_windows(
        g.maps, g.labels, g.gamma, classes=g.classes, window=_WINDOW, size=14
    ),
    "selection.held_out_weights": lambda g: weights.held_out_weights(
        jnp.stack([g.kernel**power for power in range(1, 8)]), g.labels, classes=g.classes
    ),
    "selection.held_out_loss": lambda g: weights.held_out_loss(
        g.kernel, g.labels, classes=g.classes
    ),
    "selection.covering_weights": lambda g: weights.covering_weights(
        jnp.round(g.images / 255), g.images.mean(0)
    ),
    "subspaces.leading_axes": lambda g: metric.leading_axes(g.images.reshape(len(g.images), -1)),
    "subspaces.metric_change": lambda g: metric.metric_change(
        *[metric.Scatter(g.kernel, 2 * g.kernel.trace())] * 2, 0.2, g.classes, g.images[0].size
    ),
    "subspaces.kpca": lambda g: kpca.kpca(g.kernel, components=12),
    "subspaces.ica": lambda g: ica.ica(g.kernel, g.labels, components=12),
    "subspaces.fisher": lambda g: fisher.fisher(g.kernel, g.labels, classes=g.classes),
    "subspaces.gda": lambda g: gda.gda(g.kernel, g.labels, classes=g.classes),
    "subspaces.ckfd": lambda g: ckfd.ckfd(g.kernel, g.labels, classes=g.classes),
    "subspaces.kda": lambda g: kda.kda(g.kernel, g.labels, classes=g.classes),
}


def stage(work: Workload, name: str) -> Job:
    """One of `STAGES`, with its default options."""
    gallery = work.part("gallery")
    maps = pyramid(gallery.images)[1]
    kernel = functions.gaussian_kernel(maps.reshape(len(maps), -1), sigma=40.0)
    arrays = gallery.images.astype(np.float32), maps[..., None], kernel, gallery.labels
    images, cells, kernel, labels = jax.block_until_ready(jax.device_put(arrays))
    gamma = 0.5 / mean_distance(maps, _WINDOW)
    given = Given(images, cells, kernel, labels, gallery.classes, gamma)
    return Job(lambda: STAGES[name](given), f"gallery of {len(maps):,} images")
