"""Learns how much each part of a face kernel counts."""

import itertools
from collections.abc import Sequence

import numpy as np

from fkjax.recognition import batches
from fkjax.recognition.comparison import kernel_of
from fkjax.recognition.faces import Gallery
from fkjax.recognition.maps import Given
from fkjax.recognition.parts import Part, groups
from fkjax.recognition.recipe import Arrays
from fkjax.selection.weights import held_out_weights

_SAMPLE = 384
# Maps of the pixels are of like worth, and are held close. A user's array may be worth anything.
_PRIOR, _GIVEN_PRIOR = 5.0, 0.5


def learn(parts: Sequence[Part], layout: Arrays, gallery: Gallery, mirror: bool) -> np.ndarray:
    """Returns the layout's weights [batches, slots], with each group's scaled by a learned factor.

    An image and its mirror image enter as one averaged row, so they are held out together.
    """
    own, weights = groups(parts), layout["weights"].copy()
    if len(own) == 1:
        return weights
    prior = np.array([_GIVEN_PRIOR if type(g.part.map) is Given else _PRIOR for g in own])
    for number, batch in enumerate(batches.split(gallery.labels, layout["batches"], _SAMPLE)):
        kernels = []
        for group in own:
            sides = [
                np.asarray(gallery.faces.map(group.part.map, mirror=side))[batch.images]
                for side in sorted({False, mirror})
            ]
            pairs = itertools.combinations_with_replacement(sides, 2)
            blocks = [np.asarray(kernel_of([group], [x], [y], layout, number)) for x, y in pairs]
            if mirror:
                blocks.append(blocks[1].T)
            kernels.append(np.mean(blocks, 0))
        shares = np.array([weights[number, group.slots].sum() for group in own])
        options = {"classes": batch.classes, "shares": shares, "prior": prior}
        factors = held_out_weights(np.stack(kernels), batch.labels, **options)
        for group, factor in zip(own, np.asarray(factors), strict=True):
            weights[number, group.slots] *= factor
    return weights / weights.sum(1, keepdims=True)
