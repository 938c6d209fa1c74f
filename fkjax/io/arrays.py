"""Data sets held in one file: NumPy's .npz, and MATLAB's .mat with `fea` and `gnd`."""

import math
import zipfile
import zlib
from pathlib import Path

import numpy as np

from fkjax.io import limits
from fkjax.io.notes import some

_SMALLER = "Save fewer or smaller images."


def read_npz(file: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict:
    """Returns the named arrays of an .npz file, and never unpickles."""
    try:
        with zipfile.ZipFile(file) as archive:
            sizes = {
                info.filename.removesuffix(".npy"): info.file_size for info in archive.filelist
            }
    except (OSError, zipfile.BadZipFile) as error:
        raise ValueError(f"{file} is not a readable .npz file: {error}.") from error
    if not set(required) <= set(sizes):
        raise ValueError(f"{file} needs the arrays {some(required)}, but has {some(list(sizes))}.")
    names = [name for name in required + optional if name in sizes]
    limits.check_memory(sum(sizes[name] for name in names), _SMALLER)
    try:
        with np.load(file, allow_pickle=False) as arrays:
            return {name: arrays[name] for name in names}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{file} is damaged or holds pickled objects ({error}). Save plain arrays, with names "
            "as np.array(names, dtype=str)."
        ) from error


def read_arrays(
    file: Path, layout: str, image_shape: tuple[int, int] | None, *, labelled: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a file's images [N, H, W] or [N, H, W, bands], and its labels [N].

    Unless `labelled`, an .npz file needs no labels, and they come back empty.
    """
    if layout == "mat":
        images, labels = _read_mat(file)
    elif labelled:
        images, labels = read_npz(file, ("images", "labels")).values()
    else:
        images = read_npz(file, ("images",))["images"]
        labels = np.full(images.shape[:1], "")
    labels = _as_labels(labels.ravel(), file)
    if images.dtype.kind not in "buif" or images.ndim not in (2, 3, 4) or not images.size:
        raise ValueError(
            f"{file}: images must be real numbers [N, H, W] or [N, H, W, bands], not "
            f"{images.dtype} {images.shape}."
        )
    if len(images) != len(labels):
        raise ValueError(
            f"{file} has images {images.shape} but {len(labels)} labels. The first axis must "
            "count the images."
        )
    if images.ndim == 2:
        height, width = image_shape or (math.isqrt(images.shape[1]),) * 2
        if height * width != images.shape[1]:
            raise ValueError(
                f"{file} has rows of {images.shape[1]} pixels, which is not {height}x{width}. Give "
                "their rows and columns with --image_shape (image_shape= in Python)."
            )
        if layout == "mat":
            images = images.reshape(-1, width, height).swapaxes(1, 2)
        else:
            images = images.reshape(-1, height, width)
    if bad := [index for index, image in enumerate(images) if not np.isfinite(image).all()]:
        raise ValueError(f"{file} has NaN or infinite pixels in image {some(bad)}. Fill them in.")
    return images, labels


def _read_mat(file: Path) -> tuple[np.ndarray, np.ndarray]:
    from scipy import io, sparse  # Slow to import, and seldom needed.

    advice = f"{file} is not a readable .mat file. In MATLAB, use save(name, 'fea', 'gnd', '-v7')"
    try:
        shapes = {name: shape for name, shape, _ in io.whosmat(file)}
    except Exception as error:  # SciPy's parser raises many unrelated types.
        raise ValueError(f"{advice} ({error}).") from error
    if not {"fea", "gnd"} <= set(shapes):
        raise ValueError(f"{file} needs the variables fea and gnd, but has {some(list(shapes))}.")
    limits.check_memory(8 * math.prod(shapes["fea"]), _SMALLER)
    try:
        content = io.loadmat(file, variable_names=("fea", "gnd"))
    except Exception as error:
        raise ValueError(f"{advice} ({error}).") from error
    images, labels = content["fea"], content["gnd"]
    if labels.dtype == object:  # A cell array.
        labels = np.concatenate([cell.ravel() for cell in labels.ravel()])
    elif labels.dtype.kind == "U":  # A character matrix, whose rows are padded.
        labels = np.char.rstrip(labels)
    return images.toarray() if sparse.issparse(images) else images, labels


def _as_labels(labels: np.ndarray, file: Path) -> np.ndarray:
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
