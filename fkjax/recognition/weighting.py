"""Learns how much each part, or each window, of a face kernel counts."""

import itertools
from collections.abc import Sequence

import jax
import numpy as np

from fkjax.kernels.face_kernel import Terms
from fkjax.kernels.functions import linear_kernel
from fkjax.numerics import divide
from fkjax.parallel import one_at_a_time
from fkjax.recognition import batches, feature_map
from fkjax.recognition.classifier import kernel
from fkjax.recognition.features import SAMPLE, TrainingSet
from fkjax.recognition.metric import Metric
from fkjax.recognition.parts import Group, Part, groups
from fkjax.recognition.recipe import BatchedTerms
from fkjax.selection.weights import cosine_weights, covering_weights, held_out_weights
from fkjax.tracing import AnyArray, class_means, concatenate, each, namespace, on_host, stack, take

_PRIOR = 5.0  # Maps of the pixels are of like worth, so their weights are held close.
_IMAGES = 4096  # Enough to measure how reliable a cell is.
_UNRELIABLE = 0.05  # No cell counts as less reliable: a low figure may be chance.


def learn(parts: Sequence[Part], terms: BatchedTerms, training: TrainingSet) -> BatchedTerms:
    """Scales each group's weights by a learned factor. Each batch's still sum to one.

    An image and its mirror image enter as one averaged row, so they are held out together.
    """
    own = groups(parts)
    if len(own) == 1:
        return terms
    prior = np.array([getattr(parts[group.part].map, "prior", _PRIOR) for group in own], np.float32)
    group_of_slot = np.repeat(np.arange(len(own)), [group.stop - group.start for group in own])
    split = batches.split(training.labels, terms.batches, len(terms.weights), SAMPLE)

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


def _reliability(maps: AnyArray, labels: np.ndarray) -> tuple[AnyArray, AnyArray]:
    """Returns each cell's intraclass correlation, and the mean variance of a cell."""
    maps = maps - maps[:1]  # So a cell on which all agree has no variance, even from rounding.
    xp, rows = namespace(maps), maps.reshape(len(maps), -1)
    spread = (rows - take(class_means(rows, labels), labels)).reshape(maps.shape)
    total, repeats = maps.var(0, ddof=1).sum(2), len(labels) - int(labels.max()) - 1
    if not repeats:
        return xp.ones_like(total), total.mean()
    within = (spread**2).sum((0, 3)) / repeats
    return xp.maximum(1 - within / xp.where(total > 0, total, 1), _UNRELIABLE), total.mean()


@jax.jit
def _scaled(weights: AnyArray, gammas: AnyArray, share: AnyArray, variance: AnyArray) -> jax.Array:
    return divide(weights * share, gammas * variance)


def for_metric(parts: Sequence[Part], terms: BatchedTerms, training: TrainingSet) -> BatchedTerms:
    """Weighs each window by how reliably its cells tell people apart, then each block of maps.

    A map's windows together come as near as they can to giving each cell the square of its
    intraclass correlation, times the map's own weight. That is a mean over thousands of images,
    where a held-out loss would have to fit a hundred weights to a few hundred.
    """
    own, rows = groups(parts), take(terms.rows, 0)
    images = batches.sample(training.labels, _IMAGES)
    labels = np.unique(training.labels[images], return_inverse=True)[1]
    places, found = sorted({group.map for group in own}), []
    for place in places:
        maps, slots = take(training.maps[place], images), feature_map.slots(own, [place])
        reliability, variance = _reliability(maps, labels)
        masks = feature_map.masks(rows.corners, own, place, reliability.shape)
        _, gammas, weights = take(rows, np.array(slots))
        covering = covering_weights(masks, reliability**2)
        found.append(_scaled(covering, gammas, weights.sum(), variance * reliability.size))
    order = np.argsort([slot for place in places for slot in feature_map.slots(own, [place])])
    learned = take(concatenate(found), order)
    if len(feature_map.blocks(training.maps, own)) > 1:
        learned *= _block_factors(own, rows._replace(weights=learned), rows.weights, training)
    xp = namespace(learned, rows.weights)
    learned = xp.where(learned.sum() > 0, learned, rows.weights)  # Nothing varies.
    return terms._replace(weights=(learned / learned.sum())[None])


def _block_factors(
    own: tuple[Group, ...],
    rows: Terms,
    given: AnyArray,
    training: TrainingSet,
) -> AnyArray:
    """Returns a factor for each term. Blocks start with the shares that the recipe has `given`."""
    images = batches.sample(training.labels, SAMPLE)
    people, labels = np.unique(training.labels[images], return_inverse=True)
    vectors = on_host(feature_map.vectors(take(training.maps, images), rows, groups=own))
    centred = [block - block.mean(0, keepdims=True) for block in vectors]
    kernels = stack([linear_kernel(block, block) for block in centred])
    blocks, of_slot = feature_map.blocks(training.maps, own), np.zeros(own[-1].stop, int)
    for number, block in enumerate(blocks):
        of_slot[feature_map.slots(own, block)] = number
    shares = stack([take(given, of_slot == number).sum() for number in range(len(blocks))])
    ridges = np.array([Metric().relative_ridge(*block.shape) for block in vectors], np.float32)
    options = {"classes": len(people), "shares": shares, "ridges": ridges}
    turns = batches.ranks(labels) % 3
    learned = on_host(one_at_a_time(cosine_weights)(kernels, labels, turns, **options))
    # A block's share of the score is its share of the variance.
    variances = stack([(block * block).sum() for block in centred])
    return take(learned / namespace(variances).where(variances > 0, variances, np.inf), of_slot)
