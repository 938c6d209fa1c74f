"""Tells users of the labels that look wrong."""

import contextlib
import contextvars
import dataclasses
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from fkjax.io.notes import tell
from fkjax.models.model import Gallery, Model
from fkjax.recognition.batches import ranks
from fkjax.recognition.suspects import Doubts

_SHOWN = 10  # Lines that `fit` and `enroll` log.
_quiet = contextvars.ContextVar("quiet", default=False)


class Labelled(Protocol):
    """A model, or what its file holds."""

    @property
    def classes(self) -> np.ndarray: ...
    @property
    def gallery(self) -> Gallery: ...
    @property
    def doubts(self) -> Doubts: ...


def _spelling(label: object) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", str(label)).casefold())


def with_spellings(model: Model) -> Model:
    """Adds the names that differ only in case, spaces or underscores to a model's twins."""
    if model.classes.dtype.kind not in "US":
        return model
    first: dict[str, int] = {}
    names = model.classes.tolist()
    pairs = np.array([(first.setdefault(_spelling(name), at), at) for at, name in enumerate(names)])
    found = Doubts.none()._replace(twins=pairs[pairs[:, 0] != pairs[:, 1]])
    return dataclasses.replace(model, doubts=model.doubts | found)


def messages(model: Labelled, names: Mapping[int, str] | Sequence[str] | None = None) -> list[str]:
    """Returns a line for each doubt. `names` holds what to call some of the gallery's images."""
    people, labels, lines = model.classes.tolist(), model.gallery.labels, []
    for one, other in ((people[a], people[b]) for a, b in model.doubts.twins):
        why = "differ only in case or spaces" * (_spelling(one) == _spelling(other))
        lines.append(f"{one!r} and {other!r} {why or 'look like one person'}")
    called = dict(names if isinstance(names, Mapping) else enumerate(names or ()))
    places = ranks(labels)
    for row, column in zip(model.doubts.images.tolist(), model.doubts.resembled, strict=True):
        own = people[labels[row]]
        held = f"The model's image {places[row] + 1} of {own!r}"
        what = f"{called[row]} is labelled {own!r}, but" if row in called else held
        lines.append(f"{what} looks like {people[column]!r}")
    return lines


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Keeps `fit` and `enroll` from logging their doubts, for a caller who tells them better."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def told(model: Model, given: np.ndarray, before: Model | None = None) -> Model:
    """Logs the doubts that a model did not have `before`, and returns it.

    `given` holds the place among the caller's images of each of the gallery's last ones.
    """
    if _quiet.get():
        return model
    first, known = len(model.gallery.labels) - len(given), set(messages(before) if before else ())
    rows = model.suspects[model.suspects >= first].tolist()
    names = {row: f"images[{given[row - first]}]" for row in rows}
    lines = [line for line in messages(model, names) if line not in known]
    for line in lines[:_SHOWN]:
        tell([], line)
    if len(lines) > _SHOWN:
        tell([], f"{len(lines) - _SHOWN:,} more labels look wrong; model.doubts holds them all")
    return model
