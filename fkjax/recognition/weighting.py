"""Learns how much each part of a face kernel counts."""

import itertools
from collections.abc import Sequence

import numpy as np

from fkjax.parallel import one_at_a_time
from fkjax.recognition import batches
from fkjax.recognition.classifier import kernel
from fkjax.recognition.features import TrainingSet
from fkjax.recognition.parts import Part, groups
from fkjax.recognition.recipe import BatchedTerms
from fkjax.selection.weights import held_out_weights
from fkjax.tracing import AnyArray, each, on_host, stack, take

_SAMPLE = 384  # Each of Adam's steps inverts a matrix of this side.
_PRIOR = 5.0  # Maps of the pixels are of like worth, so their weights are held close.


def learn(parts: Sequence[Part], terms: BatchedTerms, training: TrainingSet) -> BatchedTerms:
    """Scales each group's weights by a learned factor. Each batch's still sum to one.

    An image and its mirror image enter as one averaged row, so they are held out together.
    """
    own = groups(parts)
    if len(own) == 1:
        return terms
    prior = np.array([getattr(parts[group.part].map, "prior", _PRIOR) for group in own], np.float32)
    group_of_slot = np.repeat(np.arange(len(own)), [group.stop - group.start for group in own])
    split = batches.split(training.labels, terms.batches, len(terms.weights), _SAMPLE)

    def of_batch(batch: tuple) -> AnyArray:
        images, labels, rows = batch
        sides = [take(training.sides, (images, side)) for side in range(training.sides[0].shape[1])]
        kernels = []
        for group in own:
            pairs = itertools.combinations_with_replacement(sides, 2)
            blocks = on_host([kernel(x, y, rows, groups=(group,)) for x, y in pairs])
            if len(sides) == 2:  # Mirrored against plain is the transpose of the reverse.
                blocks.append(blocks[1].T)
            kernels.append(stack(blocks).mean(0))
        shares = stack([rows.weights[group.slots].sum() for group in own])
        options = {"classes": split.classes, "shares": shares, "prior": prior}
        factors = one_at_a_time(held_out_weights)(stack(kernels), labels, **options)
        weights = rows.weights * take(factors, group_of_slot)
        return weights / weights.sum()

    return terms._replace(weights=each(of_batch, (split.images, split.labels, terms.rows)))
