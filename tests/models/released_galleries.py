"""What the models in format-1/thresholds/ were fitted on, by release 0.1 with KDA on small ridges.

recorded.json there holds that release's answers to `PROBES`. They are never made again.
"sound" has a false-accept rate of 5%, and the others of 1%.
"""

import numpy as np

PROBES = np.arange(40) * 10 + 9  # The sample's rows: a new image of everyone.


def _gallery(counts, wrong=()):
    rows = np.concatenate([10 * person + np.arange(count) for person, count in enumerate(counts)])
    labels = rows // 10
    labels[list(wrong)] += 1
    return rows, labels


WRONG = 0, 18, 36, 54, 72
GALLERIES = {  # The sample's rows, and their labels.
    "sound": _gallery([3] * 32),
    "sixteen": _gallery([2] * 16),
    "lopsided": _gallery([9] + [2] * 15),
    "mislabelled": _gallery([3] * 32, WRONG),
    "few_lopsided": _gallery([9, 2]),
}
