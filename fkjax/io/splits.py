"""Training and test images, with no image on both sides."""

import collections

import numpy as np

from fkjax.io.dataset import Dataset
from fkjax.io.identity import content_ids
from fkjax.io.notes import some, tell


def split(
    dataset: Dataset, *, train_per_class: int = 3, seed: int = 0, allow_fewer: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices of the training images and of the test images.

    One `default_rng(seed)` permutes each person's images, in the people's sorted order, and the
    first `train_per_class` different ones are for training. A manifest's train/test column takes
    the place of that rule. Copies of a training image are kept out of the test side.
    A person with too few images trains on them all if the rest were left out on reading, or with
    `allow_fewer`. Otherwise that is an error.
    """
    ids = content_ids(dataset.images)
    if dataset.train is None:
        train, test = _draw(dataset, ids, train_per_class, seed, allow_fewer)
        remedy = f"Lower --train_per_class ({train_per_class}) or add images."
    else:
        train, test = np.flatnonzero(dataset.train), np.flatnonzero(~dataset.train)
        remedy = "The manifest needs both train rows and test rows."
    leaked = np.isin(ids[test], ids[train])
    if leaked.any():
        names = some([dataset.paths[index] for index in test[leaked]])
        tell([], f"Kept {leaked.sum()} copies of training images out of the test side: {names}")
    if not len(train) or leaked.all():
        raise ValueError(
            f"No image is left for {'testing' if len(train) else 'training'}. {remedy}"
        )
    return train, test[~leaked]


def _draw(
    dataset: Dataset, ids: np.ndarray, count: int, seed: int, allow_fewer: bool
) -> tuple[np.ndarray, np.ndarray]:
    if count < 1 or seed < 0:
        raise ValueError(
            f"--train_per_class is {count} and --seed is {seed}; they must be at least 1 and 0."
        )
    rng = np.random.default_rng(seed)
    people, codes = np.unique(dataset.labels, return_inverse=True)
    left_out = collections.Counter(dataset.left_out.values())
    train, test, short = [], [], []
    for code, person in enumerate(people):
        order = rng.permutation(np.flatnonzero(codes == code))
        chosen = np.sort(np.unique(ids[order], return_index=True)[1])[:count]
        if len(chosen) + left_out[person] < count:
            short.append(f"{person} has {len(chosen)}")
        train.append(order[chosen])
        test.append(np.delete(order, chosen))
    if short and not allow_fewer:
        raise ValueError(
            f"Too few different images to train on {count} of each person: {some(short)}. Lower "
            "--train_per_class (train_per_class= in Python), add images or remove those people."
        )
    return np.concatenate(train), np.concatenate(test)
