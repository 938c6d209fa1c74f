"""A face kernel between any maps and the landmarks, and the discriminant solved on it."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fkjax.kernels.face_kernel import Terms, face_kernel, window_kernel
from fkjax.recognition import batches, discriminants
from fkjax.recognition.features import Maps
from fkjax.recognition.parts import Group
from fkjax.recognition.recipe import BatchedTerms
from fkjax.tracing import AnyArray, on_device, static, take


@functools.partial(jax.jit, static_argnames="groups")
def kernel(
    maps: Maps, landmarks: Sequence[Any], terms: Terms, *, groups: tuple[Group, ...]
) -> Float[Array, "images landmarks"]:
    """Returns the sum of some groups' kernels, given all of one batch's `terms`."""
    kernels = (
        face_kernel(
            maps[group.map],
            landmarks[group.map],
            take(terms, group.slots),
            window=group.size(maps[group.map].shape),
            linear=group.linear,
        )
        for group in groups
    )
    return functools.reduce(jnp.add, kernels)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class KernelClassifier:
    """Every batch scores its own people, so the smallest distance over all batches wins."""

    landmarks: tuple[Float[AnyArray, "batches landmarks _ _ _"], ...]  # Their rows of each map.
    solution: discriminants.Solution  # With a leading axis of batches.
    rule: discriminants.Discriminant
    groups: tuple[Group, ...] = static()

    @jax.jit
    def scores(self, maps: Maps, terms: BatchedTerms) -> Float[AnyArray, "images classes"]:
        """Costs a product with every landmark for each term."""
        shape = len(self.solution.present), self.groups[-1].stop
        chex.assert_shape([terms.gammas, terms.weights], shape)  # Extra ones would be ignored.

        def of_batch(batch: tuple) -> Array:
            landmarks, own, solution = batch
            rows = kernel(maps, landmarks, own, groups=self.groups)
            return discriminants.scores(self.rule, solution, rows)

        scores = jax.lax.map(of_batch, (self.landmarks, terms.rows, self.solution))
        return batches.join(scores, terms.batches)

    def falls(self, probe: Maps, terms: BatchedTerms, label: int, usual: int) -> np.ndarray:
        """Returns how far a match's lead falls if each window in turn shows an average face.

        The lead is the class's score less the mean score of the others in its batch, and the
        average face is that of the batch's first `usual` landmarks.
        """
        assignment = np.asarray(terms.batches)
        batch = self.landmarks, terms.rows, self.solution
        landmarks, own, solution = take(batch, assignment[label])
        kernels = []
        for group in self.groups:
            known = on_device(landmarks[group.map])
            faces = np.concatenate([probe[group.map], landmarks[group.map][:usual]])
            shape = {"window": group.size(faces.shape), "linear": group.linear}
            for corner, gamma, weight in zip(*take(own, group.slots), strict=True):
                rows = weight * np.asarray(window_kernel(faces, known, corner, gamma, **shape))
                kernels.append((rows[0], rows[1:].mean(0)))
        seen, average = np.swapaxes(kernels, 0, 1)
        changed = seen.sum(0) + np.concatenate([np.zeros_like(seen[:1]), average - seen])
        match = np.flatnonzero(assignment == assignment[label]) == label
        scores = np.asarray(discriminants.scores(self.rule, solution, changed))[:, : len(match)]
        leads = scores[:, match].mean(1) - scores[:, ~match].mean(1)
        return leads[0] - leads[1:]
