"""Data sets held as arrays: which array holds the images, and which of its axes counts them."""

import math
import re
from pathlib import Path

import numpy as np

from fkjax.io import limits
from fkjax.io.array_files import Stored, mat_arrays, npy_array, npz_arrays
from fkjax.io.notes import some

Size = tuple[int, int]

_IMAGES = ("images", "fea", "x", "data", "faces")
_LABELS = ("labels", "gnd", "y", "label", "target", "targets")
_FEWEST_PIXELS = 256  # A shorter row is no flattened face.
_SMALLER = "Save fewer or smaller images, or reduce them with --size (size= in Python)."
_SHAPE_FLAG = "--image_shape (image_shape= in Python)"


def read_arrays(
    file: Path,
    layout: str,
    image_shape: Size | None,
    *,
    labelled: bool = True,
    size: Size | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a file's images [N, H, W] or [N, H, W, bands], and its labels [N].

    Args:
        file: the array file.
        layout: npz, npy or mat.
        image_shape: rows and columns of images that are stored flat.
        labelled: whether labels are needed. If not, those of NumPy's files come back empty.
        size: what the caller will resize the images to, for the limit on memory.
    """
    name, stored, listed = _find(file, layout, labelled)
    if stored.dtype.kind not in "buif" or len(stored.shape) not in (2, 3, 4) or 0 in stored.shape:
        raise ValueError(
            f"{file}: images must be real numbers [N, H, W] or [N, H, W, bands], not "
            f"{'pickled objects or cells' if stored.dtype == object else stored.dtype} "
            f"{stored.shape}."
        )
    limits.check_memory(stored.dtype.itemsize * math.prod(stored.shape), "Save fewer images.")
    labels = None if listed is None else _as_labels(listed.read_list(f"The labels of {file}"), file)
    if labels is not None:
        axis = _labelled_axis(file, stored.shape, len(labels), layout != "mat" or name == "fea")
    elif layout == "npy" and _is_one_image(file, stored.shape, image_shape):
        axis = None
    else:
        axis = 0

    def arrange(array: np.ndarray) -> np.ndarray:
        stack = array[None] if axis is None else np.moveaxis(array, axis, 0)
        if stack.ndim == 2:
            return _unflattened(file, stack, image_shape, column_major=layout == "mat")
        channels_first = stack.ndim == 4 and stack.shape[1] in (1, 3) and stack.shape[3] > 4
        return np.moveaxis(stack, 1, 3) if channels_first else stack

    count, *shape = arrange(np.broadcast_to(False, stored.shape)).shape  # This takes no memory.
    limits.check_image(shape, f"An image in {file}")
    limits.check_memory(4 * count * math.prod([*(size or shape[:2]), *shape[2:]]), _SMALLER)
    images = arrange(stored.read())
    if images.dtype.kind == "c":  # MATLAB's headers do not say so.
        raise ValueError(f"{file}: images must be real numbers, not {images.dtype}.")
    if bad := [index for index, image in enumerate(images) if not np.isfinite(image).all()]:
        raise ValueError(f"{file} has NaN or infinite pixels in image {some(bad)}. Fill them in.")
    return images, np.full(count, "") if labels is None else labels


def _find(file: Path, layout: str, labelled: bool) -> tuple[str, Stored, Stored | None]:
    """Returns the name of the images, the images, and any labels that are needed."""
    if layout == "npy":
        return "images", npy_array(file), npy_array(_labels_beside(file)) if labelled else None
    arrays = mat_arrays(file) if layout == "mat" else npz_arrays(file)
    usual = ("fea", "gnd") if layout == "mat" else ("images", "labels")
    name = _only(file, list(arrays), "images", _IMAGES, usual[0])
    # In MATLAB, only the labels tell which axis counts the images.
    if labelled or (layout == "mat" and (name != "fea" or "gnd" in arrays)):
        return name, arrays[name], arrays[_only(file, list(arrays), "labels", _LABELS, usual[1])]
    return name, arrays[name], None


def _only(file: Path, names: list[str], what: str, known: tuple[str, ...], usual: str) -> str:
    found = [usual] if usual in names else [name for name in names if name.lower() in known]
    if len(found) != 1:
        raise ValueError(
            f"{file} needs one array of {what}, named one of {', '.join(known)}, but has "
            f"{some(found or names, 8) or 'none'}."
        )
    return found[0]


def _labels_beside(file: Path) -> Path:
    stems = [f"{file.stem}_labels", f"{file.stem}_target"]
    for word, partner in ("images", "labels"), ("x", "y"), ("X", "y"), ("X", "Y"):
        stems.append(re.sub(rf"(?<![A-Za-z]){word}(?![A-Za-z])", partner, file.stem))
    for stem in stems:
        if stem != file.stem and file.with_stem(stem).is_file():
            return file.with_stem(stem)
    raise ValueError(
        f"{file} holds no labels. Save them as {file.with_stem(stems[0])}, or give --label "
        "(label= in Python) if all show one person."
    )


def _labelled_axis(file: Path, shape: tuple[int, ...], count: int, first_wins: bool) -> int | None:
    """Returns the axis that counts the images, or None if the array is one image."""
    axes = [axis for axis in (0, -1) if shape[axis] == count]
    if len(axes) == 2 and not first_wins:
        raise ValueError(
            f"{file} has {count} labels, and both the first and the last axis of its images "
            f"{shape} have that length. Name the images fea, with one in each row."
        )
    if not axes and (count != 1 or len(shape) > 2):
        raise ValueError(
            f"{file} has images {shape} but {count} labels. The first or the last axis must count "
            "the images."
        )
    return axes[0] if axes else None


def _is_one_image(file: Path, shape: tuple[int, ...], image_shape: Size | None) -> bool:
    if image_shape is not None:
        return shape[:2] == tuple(image_shape) and shape[1:3] != tuple(image_shape)
    if len(shape) == 2 and shape[1] >= _FEWEST_PIXELS:
        raise ValueError(
            f"{file} is {shape}: one image, or a flattened image in each row. Save it as "
            f"[N, H, W], or give an image's rows and columns with {_SHAPE_FLAG}."
        )
    return len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)


def _unflattened(
    file: Path, rows: np.ndarray, image_shape: Size | None, *, column_major: bool
) -> np.ndarray:
    height, width = image_shape or (math.isqrt(rows.shape[1]),) * 2
    if height * width != rows.shape[1]:
        raise ValueError(
            f"{file} has flat images of {rows.shape[1]} pixels, which is not {height}x{width}. "
            f"Give their rows and columns with {_SHAPE_FLAG}."
        )
    if column_major:
        return rows.reshape(-1, width, height).swapaxes(1, 2)
    return rows.reshape(-1, height, width)


def _as_labels(labels: np.ndarray, file: Path) -> np.ndarray:
    if labels.size != max(labels.shape, default=1):
        raise ValueError(f"{file} has labels {labels.shape}. Save one label for each image.")
    labels = labels.ravel()
    kind = labels.dtype.kind
    if kind in "US":
        return labels if kind == "U" else np.char.decode(labels, "utf-8")
    if kind in "biu":
        return labels if np.any(labels > np.iinfo(np.int64).max) else labels.astype(np.int64)
    # MATLAB's numbers are doubles, which are exact only as far as their mantissa reaches.
    if kind == "f" and np.all(
        (labels == np.round(labels)) & (np.abs(labels) <= 2.0 ** (np.finfo(labels.dtype).nmant + 1))
    ):
        return labels.astype(np.int64)
    raise ValueError(
        f"{file} has {labels.dtype} labels that are not exact whole numbers. Save them as strings "
        "or 64-bit integers."
    )
