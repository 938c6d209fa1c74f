"""From flags and typed names to what the library takes."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from absl import flags

from fkjax import data_flags, recipes
from fkjax.io.embeddings import EmbeddingFile
from fkjax.io.identity import content_ids
from fkjax.io.intake import Intake
from fkjax.io.notes import some
from fkjax.io.row_check import KnownImages
from fkjax.models import comparing, model_file
from fkjax.models.intake import of_model
from fkjax.models.model import Model, given_arrays
from fkjax.recognition.recipe import Recipe


def recipe(options: flags.FlagValues) -> Recipe:
    """Returns the recipe that --recipe names."""
    if options.recipe not in recipes.NAMED:
        raise ValueError(f"--recipe is {options.recipe!r}; use {', '.join(recipes.NAMED)}.")
    return recipes.NAMED[options.recipe]()


def embedding_file(options: flags.FlagValues, model: Model) -> EmbeddingFile | None:
    """Returns --embeddings, if given, with each row checked against what the model has seen."""
    if options.embeddings is None:
        return None
    known = model.gallery.faces
    vectors = known.arrays["embeddings"].reshape(len(known), -1)
    return EmbeddingFile(
        options.embeddings, KnownImages(known.images, vectors, intake(options, model))
    )


def model(options: flags.FlagValues, *, metric: bool = False, calibrated: bool = True) -> Model:
    """Returns the model of --model, if it can judge the images that the flags describe."""
    loaded = model_file.load(options.model)
    if metric:
        comparing.check_metric(loaded)
    if calibrated and loaded.thresholds is None:
        raise ValueError(
            f"{options.model} was fitted with false_accept_rate=None, so it cannot tell strangers "
            "apart. Fit it again with a rate."
        )
    if calibrated and loaded.thresholds:
        loaded.thresholds.check()
    check_embeddings(options, loaded)
    return loaded


def check_embeddings(options: flags.FlagValues, model: Model) -> None:
    """Refuses --embeddings for a model that has none, and their absence for one that has."""
    needed = "embeddings" in model.gallery.faces.arrays
    if needed != (options.embeddings is not None):
        raise ValueError(
            f"{options.model} was fitted with embeddings. Give these images' with --embeddings."
            if needed
            else f"{options.model} was fitted without embeddings. Leave out --embeddings."
        )


def intake(options: flags.FlagValues, model: Model) -> Intake:
    """Returns how to read files for a model. --bands may rename sensors; all else must agree."""
    own, given = of_model(model), data_flags.keywords(options)
    steps = dataclasses.replace(own.steps, bands=given.get("bands", own.steps.bands))
    if options["colour"].present and options.colour != steps.colour:
        raise ValueError(
            f"The model is {'in colour' if steps.colour else 'grey'}, and reads images so. Leave "
            f"out --{'no' * steps.colour}colour, or fit it again."
        )
    if given.get("size", steps.size) not in (steps.size, model.recipe.size):
        raise ValueError(
            f"The model was not fitted with --size={options.size}. Leave it out, or fit it again."
        )
    if "bands" in given:
        colour = steps.colour and len(steps.bands) != own.bands
        if len(steps.bands) + 2 * colour != own.bands:
            raise ValueError(
                f"--bands names {len(steps.bands)} sensor(s), which does not fit the model's "
                f"{own.bands} band(s). Give as many as it was fitted with."
            )
        steps = dataclasses.replace(steps, colour=colour)
    return dataclasses.replace(own, steps=steps)


class Names:
    """Finds a model's people by their names as text, whatever the type of its labels."""

    def __init__(self, model: Model) -> None:
        self._classes = model.classes
        texts = [_text(label) for label in model.classes.tolist()]
        # A Mac's folders spell an accent otherwise than its keyboard does. An exact match wins.
        self._columns = {_composed(text): column for column, text in enumerate(texts)}
        self._columns.update({text: column for column, text in enumerate(texts)})

    def find(self, name: object) -> int:
        """Returns a person's column in the model's scores, or -1 for someone unknown."""
        text = _text(name)
        return self._columns.get(text, self._columns.get(_composed(text), -1))

    def column(self, name: str) -> int:
        """Returns a person's column, or raises an error."""
        if (column := self.find(name)) < 0:
            raise ValueError(
                f"The model does not know {name!r}. It has {some(self._classes.tolist())}; "
                "fkjax info lists them."
            )
        return column

    def labels(self, names: Iterable[object]) -> list[Any]:
        """Returns known and new names as labels of the model's own type."""
        return [
            self._classes[column].item() if (column := self.find(name)) >= 0 else self._new(name)
            for name in names
        ]

    def _new(self, name: object) -> str | int:
        text = _text(name)
        if self._classes.dtype.kind == "U":
            return text
        if not re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
            raise ValueError(
                f"The model's labels are whole numbers, but {text!r} is not written as one. "
                "Rename the person, or fit a new model."
            )
        return int(text)


def _text(label: object) -> str:
    return label.decode(errors="surrogateescape") if isinstance(label, bytes) else str(label)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def first_copies(model: Model, images: Any, vectors: np.ndarray | None) -> np.ndarray:
    """Returns where each image first stands among the model's own images and then these."""
    known = model.gallery.faces.images
    faces = model.fitted.features.prepare(images, given_arrays(vectors, None))
    return content_ids([*known, *faces.images])[len(known) :]
