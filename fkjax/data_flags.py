"""The flags that say how data is read: the keywords of `load_dataset`, under the same names."""

import inspect
import re
from typing import TYPE_CHECKING, Any

from absl import flags

if TYPE_CHECKING:
    from fkjax.io.dataset import Dataset
    from fkjax.io.intake import Intake

_SHAPE = re.compile(r"\s*([1-9]\d*)\s*[xX,\u00d7]\s*([1-9]\d*)\s*")
_SHAPE_ADVICE = "give rows and columns, such as 88x72"


def define(values: flags.FlagValues) -> None:
    """Defines the flags."""
    flags.DEFINE_enum(
        "layout",
        None,
        ["folders", "flat", "person", "feret", "manifest", "npz", "npy", "mat"],
        "Seldom needed: it is inferred.",
        values,
    )
    flags.DEFINE_string(
        "pattern",
        None,
        "For a flat folder: a regular expression whose first group, in a file's name, is the "
        'person, such as "^(.+)_".',
        values,
    )
    flags.DEFINE_string("label", None, "The one person whom all the images show.", values)
    flags.DEFINE_string(
        "eyes", None, "An eye list (lines of: name x y x y) to align faces by.", values
    )
    flags.DEFINE_bool(
        "detect",
        None,
        "Find and align each face, or take the images as they are. By default the images decide.",
        values,
    )
    flags.DEFINE_bool("colour", False, "Keep red, green and blue.", values)
    flags.DEFINE_list(
        "bands",
        [],
        "The folders, or the manifest's columns, of each sensor, such as visible,thermal.",
        values,
    )
    flags.DEFINE_string("size", None, "ROWSxCOLUMNS to reduce each image to as it is read.", values)
    flags.DEFINE_enum("feret_set", None, ["A", "B"], "The thesis's subsets of FERET.", values)
    flags.DEFINE_string(
        "image_shape",
        None,
        "ROWSxCOLUMNS of images that an array file stores as flat rows.",
        values,
    )
    flags.DEFINE_bool(
        "skip_unusable",
        False,
        "Name and leave out a damaged image, or one without eye positions, and go on.",
        values,
    )
    for name in ("size", "image_shape"):
        flags.register_validator(
            name, lambda text: text is None or bool(_SHAPE.fullmatch(text)), _SHAPE_ADVICE, values
        )


def keywords(values: flags.FlagValues) -> dict[str, Any]:
    """Returns the keywords of `load_dataset` that the flags set."""
    from fkjax.io.dataset import load_dataset  # It imports JAX, which --help does not need.

    own = [values[name] for name in inspect.signature(load_dataset).parameters if name in values]
    given: dict[str, Any] = {f.name: f.value for f in own if f.value != f.default}
    for name in given.keys() & {"size", "image_shape"}:
        given[name] = rows_and_columns(given[name], name)
    return given


def load(values: flags.FlagValues, path: str | None, intake: "Intake | None" = None) -> "Dataset":
    """Reads `path` as the flags and any model's `intake` say. With no path, reads the sample."""
    from fkjax.io.dataset import load_dataset
    from fkjax.io.sample import load_sample

    given = keywords(values)
    if path is None:
        if given.get("detect") is False:  # Nothing is detected in the sample anyway.
            del given["detect"]
        if given:
            raise ValueError(f"--{next(iter(given))} says how to read --data, which is not given.")
        return load_sample()
    if not path:
        raise ValueError("The data's path is empty. Give a folder, a manifest or an array file.")
    return load_dataset(path, preprocessing=intake, progress=True, **given)


def rows_and_columns(text: str, flag: str) -> tuple[int, int]:
    """Reads a flag's value such as 88x72."""
    if not (match := _SHAPE.fullmatch(text)):
        raise ValueError(f"--{flag} is {text!r}; {_SHAPE_ADVICE}.")
    return int(match[1]), int(match[2])
