"""How the pictures for a new model, and further ones for a fitted model, are taken in."""

import dataclasses
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fkjax.io.framing import Framing
from fkjax.io.intake import Intake
from fkjax.io.pictures import common_bands
from fkjax.io.pixels import AlignedFaces
from fkjax.io.preprocessing import Preprocessing

if TYPE_CHECKING:
    from fkjax.models.model import Model

_FRAMING_IMAGES = 64  # Enough for a mean face; being the first, they stay as people are enrolled.
_framings: "weakref.WeakKeyDictionary[Model, Framing]" = weakref.WeakKeyDictionary()


def of_model(model: "Model") -> Intake:
    """Returns what treats pictures as the model's own were. Finish it with `for_more`."""
    images, steps = model.gallery.faces.images, model.preprocessing
    if not steps.bands and images.shape[3] == 3:  # It may have been fitted on colour arrays.
        steps = dataclasses.replace(steps, colour=True)
    framing = _framings.setdefault(model, Framing(images[:_FRAMING_IMAGES]))
    return Intake(steps, images.shape[3], framing)


def of_training(
    pictures: Sequence[Any], preprocessing: Preprocessing | None, detect: bool | None
) -> tuple[Intake, Preprocessing]:
    """Returns the intake of `fit`'s pictures, and the preprocessing for the model to keep."""
    steps = preprocessing or Preprocessing()
    aligned = next((picture for picture in pictures if isinstance(picture, AlignedFaces)), None)
    if not preprocessing and aligned is not None:
        steps = Preprocessing(aligned.shape[:2], "detect")
    intake = Intake(steps, common_bands(pictures, colour=steps.colour))
    if steps.align != "none":
        return intake.for_more(detect=detect), steps
    intake = intake.for_training(pictures, detect=bool(detect) if preprocessing else detect)
    return intake, intake.steps
