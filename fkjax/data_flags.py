"""The flags that say how data is read: the keywords of `load_dataset`, under the same names."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from absl import flags

if TYPE_CHECKING:
    from fkjax.io.dataset import Dataset
    from fkjax.io.preprocessing import Preprocessing

_FLAGS: dict[str, tuple[Any, Any, str]] = {
    "layout": (
        flags.DEFINE_string,
        None,
        "folders, flat, person, feret, manifest, npz or mat. Seldom needed: it is inferred.",
    ),
    "pattern": (
        flags.DEFINE_string,
        None,
        "For a flat folder: a regular expression whose first group, in a file's name, is the "
        "person, such as '^(.+)_'.",
    ),
    "label": (flags.DEFINE_string, None, "The one person whom all the images show."),
    "eyes": (flags.DEFINE_string, None, "An eye list (lines of: name x y x y) to align faces by."),
    "detect": (
        flags.DEFINE_bool,
        False,
        "Find the face and the eyes in uncropped photos. Needs fkjax[detect].",
    ),
    "colour": (flags.DEFINE_bool, False, "Keep red, green and blue."),
    "bands": (
        flags.DEFINE_list,
        [],
        "The folders, or the manifest's columns, of each sensor, such as visible,thermal.",
    ),
    "size": (flags.DEFINE_string, None, "ROWSxCOLUMNS to reduce each image to as it is read."),
    "feret_set": (flags.DEFINE_string, None, "A or B: the thesis's subsets of FERET."),
    "image_shape": (
        flags.DEFINE_string,
        None,
        "ROWSxCOLUMNS of images that an .npz or a .mat file stores as flat rows.",
    ),
    "skip_unusable": (
        flags.DEFINE_bool,
        False,
        "Name and leave out a damaged image, or one without eye positions, and go on.",
    ),
}
NAMES = tuple(_FLAGS)


def define(values: flags.FlagValues, names: Collection[str] = NAMES) -> None:
    """Defines the flags, or the named ones."""
    for name in names:
        definer, default, text = _FLAGS[name]
        definer(name, default, text, flag_values=values)


def load(
    values: flags.FlagValues, path: str | None, *, preprocessing: "Preprocessing | None" = None
) -> "Dataset":
    """Reads `path` as the flags say, or the built-in sample if there is no path."""
    from fkjax.io.dataset import load_dataset  # These import JAX, which --help does not need.
    from fkjax.io.sample import load_sample

    given: dict[str, Any] = {
        name: values[name].value
        for name, (_, default, _) in _FLAGS.items()
        if name in values and values[name].value != default
    }
    if path is None:
        if given:
            raise ValueError(f"--{next(iter(given))} says how to read --data, which is not given.")
        return load_sample()
    if not path:
        raise ValueError("The data's path is empty. Give a folder, a manifest, an .npz or a .mat.")
    for name in given.keys() & {"size", "image_shape"}:
        given[name] = rows_and_columns(given[name], name)
    return load_dataset(path, preprocessing=preprocessing, progress=True, **given)


def rows_and_columns(text: str, flag: str) -> tuple[int, int]:
    """Reads a flag's value such as 88x72."""
    match = re.fullmatch(r"\s*([1-9]\d*)\s*[xX,\u00d7]\s*([1-9]\d*)\s*", text)
    if not match:
        raise ValueError(f"--{flag} is {text!r}; give rows and columns, such as 88x72.")
    return int(match[1]), int(match[2])
