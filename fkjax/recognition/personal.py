"""One person against a sample of the rest (section 6.1.1): a face kernel and a KFD for each person.

The layout is "corners" [classes, features, 2] and the state is a `Subspace` for each class. Samples
and the bandwidth follow from the gallery as it stands, so a removed person leaves nothing in them.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fkjax.io import limits
from fkjax.kernels.face_kernel import Terms, face_kernel, mean_distances
from fkjax.kernels.regions import Size, sliding_regions
from fkjax.numerics import divide
from fkjax.parallel import map_chunks, map_devices
from fkjax.recognition.batches import ranks
from fkjax.recognition.calibration import held_out_scores
from fkjax.recognition.faces import Faces, Gallery
from fkjax.recognition.maps import Intensity, Map
from fkjax.recognition.recipe import Arrays, Earlier, Evidence, Scorer
from fkjax.savable import savable
from fkjax.selection.criteria import Criterion, KernelCriterion
from fkjax.selection.windows import select_windows
from fkjax.subspaces.fisher import kfd
from fkjax.subspaces.subspace import Subspace, project

_PEOPLE_AT_ONCE = 8


def samples(labels: np.ndarray, size: int) -> np.ndarray:
    """Returns the images [classes, at most `size`] on which each person's kernel is learned.

    The person's own come first. The rest are one image each of the people who follow them in a
    fixed shuffle, then a second image each, and so on. If not all fit, their own fill at most half.
    """
    size = min(size, len(labels))
    people = np.random.default_rng(0).permutation(labels.max() + 1)
    places, turns = np.argsort(people)[labels], ranks(labels) * len(people)
    rows = np.empty((len(people), size), np.int32)
    for place, person in enumerate(people):
        own = np.flatnonzero(labels == person)
        count = min(len(own), max(size // 2, size - (len(labels) - len(own))))
        others = np.flatnonzero(labels != person)
        others = others[np.argsort((turns + (places - place) % len(people))[others])]
        spread = np.linspace(0, len(own) - 1, count).round().astype(int)
        rows[person] = np.concatenate([own[spread], others[: size - count]])
    return rows


@functools.partial(jax.jit, static_argnums=(0, 1))
def _each(function: Callable[..., Any], recipe: Any, items: Any, *shared: Any) -> Any:
    return map_devices(lambda item, *shared: function(recipe, *item, *shared), items, *shared)


class _Problems:
    """Every person's two-class problem, in which they are class 1."""

    def __init__(self, recipe: "PersonalKernel", gallery: Gallery) -> None:
        self.recipe, self.maps = recipe, np.asarray(gallery.faces.map(recipe.map))
        self.rows = samples(gallery.labels, recipe.sample)
        own = gallery.labels[self.rows] == np.arange(gallery.classes)[:, None]
        self.labels = own.astype(np.int32)
        distance = mean_distances(self.maps, window=recipe.window).mean()
        self.gamma = divide(1, recipe.bandwidth * distance)

    def run(
        self,
        function: Callable[..., jax.Array],
        people: np.ndarray,
        own: Sequence[Any],
        *shared: Any,
    ) -> np.ndarray:
        """Stacks `function(recipe, sample, *their rows of own, gamma, *shared)` for some people.

        They go a few at a time, so the programs and their memory do not grow with the gallery.
        """

        def chunk(people: np.ndarray) -> jax.Array:
            items = self.maps[self.rows[people]], *jax.tree.map(lambda a: a[people], own)
            return _each(function, self.recipe, items, self.gamma, *shared)

        return map_chunks(chunk, people, _PEOPLE_AT_ONCE * jax.local_device_count())


@savable
@dataclasses.dataclass(frozen=True)
class PersonalKernel:
    """Each person has windows and a two-class kernel Fisher discriminant of their own.

    A score is the probe's projection, on which the person's mean is 1 and the sample's is -1. The
    cost grows in proportion to the number of people.

    Attributes:
        name: for tables.
        map: one of `fkjax.recognition.maps`.
        window: rows and columns, in cells of the map.
        features: how many windows each person gets.
        stride: the step between candidate windows.
        criterion: what ModSFFS maximises on the two classes.
        sample: the most images in one person's problem, their own included.
        bandwidth: a kernel is exp(-d2 / (bandwidth x the mean d2 over all windows)).
        ridge: that of `fkjax.subspaces.fisher.kfd`.
        size: rows and columns that images are resized to.
    """

    name: str = "personal"
    map: Map = dataclasses.field(default_factory=lambda: Intensity(level=2))
    window: Size = (24, 32)
    features: int = 8
    stride: int = 1
    criterion: Criterion = dataclasses.field(default_factory=KernelCriterion)
    sample: int = 81
    bandwidth: float = 8.0
    ridge: float = 1e-4
    size: tuple[int, int] = (88, 72)

    def __post_init__(self) -> None:
        for name in ("window", "size"):
            object.__setattr__(self, name, tuple(map(int, getattr(self, name))))
        for name, bound in {"features": 0, "sample": 1, "bandwidth": 0, "ridge": 0}.items():
            if not bound < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be a number over {bound}, got {getattr(self, name)}")

    def select(self, gallery: Gallery, earlier: Earlier | None = None) -> Arrays:
        """Returns each person's windows. Given an earlier layout, searches only for newcomers."""
        problems = _Problems(self, gallery)
        regions = sliding_regions(problems.maps.shape[1:3], self.window, self.stride)
        if len(regions) < self.features:
            raise ValueError(
                f"features is {self.features}, but the map has only {len(regions)} such windows; "
                "ask for fewer, or give a smaller window or stride"
            )
        limits.check_memory(
            4 * len(regions) * problems.rows.shape[1] ** 2,
            f"Give {self.name} a smaller sample or a larger stride.",
        )
        corners = np.empty((gallery.classes, self.features, 2), np.int32)
        new = np.ones(gallery.classes, bool) if earlier is None else earlier.classes < 0
        if earlier is not None:
            corners[~new] = earlier.layout["corners"][earlier.classes[~new]]
        if new.any():
            chosen = problems.run(PersonalKernel._select, np.flatnonzero(new), [problems.labels])
            if (chosen < 0).any():
                raise ValueError("the criterion is finite for too few windows; raise the bandwidth")
            corners[new] = regions[chosen]
        return {"corners": corners}

    def solve(
        self, layout: Arrays, gallery: Gallery, folds: Sequence[np.ndarray]
    ) -> tuple[Arrays, list[np.ndarray]]:
        """Returns each person's discriminant, and the scores of people who are in no sample."""
        problems, corners = _Problems(self, gallery), layout["corners"]
        people = np.arange(gallery.classes)
        solved = problems.run(PersonalKernel._solve, people, [corners, problems.labels])
        strangers = [held_out_scores(self, {"corners": corners[~f]}, gallery, f) for f in folds]
        return {"coefficients": solved[:, :-1], "offset": solved[:, -1]}, strangers

    def scorer(self, layout: Arrays, state: Arrays, gallery: Gallery) -> Scorer:
        """Returns the function that projects probes on every person's discriminant."""
        problems, people = _Problems(self, gallery), np.arange(gallery.classes)
        own = layout["corners"], state
        return lambda probes: (
            problems.run(PersonalKernel._score, people, own, probes.map(self.map)).T
        )

    def explain(
        self, layout: Arrays, state: Arrays, gallery: Gallery, probe: Faces, label: int
    ) -> Evidence:
        """A score is a sum over windows. A share is a window's term, less its mean on the rest."""
        problems = _Problems(self, gallery)
        sample = problems.maps[problems.rows[label]]
        faces = np.concatenate([probe.map(self.map), sample[problems.labels[label] == 0]])
        corners = layout["corners"][label]
        kernels = np.stack([self._kernel(faces, sample, c[None], problems.gamma) for c in corners])
        gains = (kernels[:, 0] - kernels[:, 1:].mean(1)) @ state["coefficients"][label, :, 0]
        shares = np.asarray(divide(gains, np.abs(gains).sum()))
        boxes = np.hstack([corners, np.broadcast_to(self.window, corners.shape)])
        return Evidence((self.map.name,) * len(corners), boxes / (sample.shape[1:3] * 2), shares)

    def _kernel(self, x: Any, y: Any, corners: Any, gamma: jax.Array) -> jax.Array:
        ones = jnp.ones(len(corners))
        return face_kernel(x, y, Terms(corners, gamma * ones, ones), window=self.window)

    def _select(self, sample: jax.Array, labels: jax.Array, gamma: jax.Array) -> jax.Array:
        return select_windows(
            sample,
            labels,
            gamma,
            classes=2,
            window=self.window,
            size=self.features,
            criterion=self.criterion,
            stride=self.stride,
        ).subsets[-1]

    def _solve(
        self, sample: jax.Array, corners: jax.Array, labels: jax.Array, gamma: jax.Array
    ) -> jax.Array:
        """Returns the coefficients with the offset as a last row, [sample + 1, 1]."""
        kernel = self._kernel(sample, sample, corners, gamma)
        return jnp.vstack(kfd(kernel, labels, ridge=self.ridge))

    def _score(
        self, sample: jax.Array, corners: jax.Array, state: dict, gamma: jax.Array, x: jax.Array
    ) -> jax.Array:
        return project(Subspace(**state), self._kernel(x, sample, corners, gamma))[:, 0]
