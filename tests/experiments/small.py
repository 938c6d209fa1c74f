"""One small set of faces for the studies' tests, so that they share their compiled programs."""

import csv
import functools
from pathlib import Path

import numpy as np

import fkjax
from experiments import runner
from fkjax.io.splits import split

PEOPLE, EACH = 6, 7


@functools.cache
def faces():
    """Returns images and labels. Noise makes the errors differ from zero and from each other."""
    images = fkjax.load_sample().images.reshape(40, 10, 112, 92)[:PEOPLE, :EACH]
    noisy = np.concatenate(images) + np.random.default_rng(0).normal(0, 150, (42, 112, 92))
    return noisy.astype(np.float32), np.repeat(np.arange(PEOPLE), EACH)


def run(module, *flags):
    """Runs a study in the current folder, on these faces by default. Returns rows, or None."""
    np.savez("faces.npz", images=faces()[0], labels=faces()[1])
    if runner.run(module.STUDY, ["--data=faces.npz", *flags, "--repeats=1", "--out=out"]):
        return None
    return list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))


def first_split():
    return split(fkjax.load_dataset("faces.npz"))


def error_of(recipe, embeddings=None):
    """Returns the error of the public `fit` and `predict` on the first split, in percent."""
    (images, labels), (train, test) = faces(), first_split()
    known, probes = (None, None) if embeddings is None else (embeddings[train], embeddings[test])
    model = fkjax.fit(
        images[train], labels[train], recipe=recipe, embeddings=known, false_accept_rate=None
    )
    return 100 * np.mean(fkjax.predict(model, images[test], embeddings=probes) != labels[test])


def errors(rows, column):
    return {row[column]: float(row["error_percent"]) for row in rows}
