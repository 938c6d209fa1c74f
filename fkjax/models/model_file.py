"""A model as one file: a zip archive of a JSON header and plain arrays, with no pickle."""

import contextlib
import dataclasses
import json
import logging
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import filelock
import numpy as np

import fkjax.recipes  # noqa: F401  Registers the types that a header can name.
from fkjax.io import atomic, limits
from fkjax.io.preprocessing import Preprocessing
from fkjax.models import stored, texture, trust
from fkjax.models.model import Background, Gallery, Model
from fkjax.recognition.faces import Faces
from fkjax.recognition.recipe import Recipe
from fkjax.recognition.suspects import Doubts
from fkjax.recognition.thresholds import CHANCES, Thresholds
from fkjax.savable import from_plain, to_plain

FORMAT = 2
_HEADER = "fkjax-model.json"
_GIVEN, _BACKGROUND = "given/", "background/"
_RELEASED = "false_accept_rate", "identify", "verify"
_MAX_HEADER_BYTES = 2**24
_SAMPLE_BYTES = 2**16

FilePath = str | os.PathLike[str]


class Contents(NamedTuple):
    """What a file holds, before any map is computed from it. The fields are a `Model`'s."""

    recipe: Recipe
    classes: np.ndarray
    gallery: Gallery
    thresholds: Thresholds | None
    preprocessing: Preprocessing
    background: Background | None
    enrolled: int
    doubts: Doubts
    roughness: tuple[float, float]
    arrays: stored.Stored
    released: Mapping[str, float] | None  # Format 1's thresholds, which `load` examines.


def save(model: Model, path: FilePath, *, overwrite: bool = True) -> None:
    """Writes a model. A failure leaves an earlier file whole.

    Only its owner can read a new model. One that is rewritten keeps its owner, group and mode.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.save(model, "people.fkjax")
    """
    check_target(path, overwrite=overwrite)
    with _locked(path):
        check_target(path, overwrite=overwrite)
        _write(model, path)


def load(path: FilePath, *, custom: Mapping[str, Any] | None = None) -> Model:
    """Reads a model. Nothing in the file is ever run.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.save(model, "people.fkjax")
    >>> fkjax.load("people.fkjax")
    Model('GDA', 4 people, 8 images)

    Args:
        path: a file that `save` wrote.
        custom: by name, any functions or objects of your own that the recipe holds.
    """
    fields = contents(path, custom=custom)._asdict()
    released = fields.pop("released")
    with _damage_reported(path, (KeyError, IndexError)):
        fitted = stored.from_arrays(fields["recipe"], fields.pop("arrays"), *fields["gallery"])
    model = Model(fitted=fitted, **fields)
    return trust.from_format_1(model, released, path) if released else model


def contents(path: FilePath, *, custom: Mapping[str, Any] | None = None) -> Contents:
    """Reads and checks a model's file."""
    with _opened(path) as stream:
        header, arrays = _read(stream, path)
    try:
        recipe = from_plain(header.get("recipe"), custom or {})
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} has a recipe that this fkjax does not know ({error}). Upgrade fkjax, or "
            "import the module that defines the recipe."
        ) from error
    with _damage_reported(path):
        return _assemble(recipe, header, arrays)


def update(
    path: FilePath, change: Callable[[Model], Model], *, custom: Mapping[str, Any] | None = None
) -> Model:
    """Loads, changes and saves a model while other writers wait, so that no change is lost."""
    _opened(path).close()
    check_target(path, overwrite=True)
    with _locked(path):
        before = load(path, custom=custom)
        after = change(before)
        if after is not before:
            _write(after, path)
    return after


def check_target(path: FilePath, *, overwrite: bool) -> None:
    """Raises an error now if a file could not, or may not, be written there."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise ValueError(f"{path} is a folder. Give a file's name.")
    if target.exists() and not overwrite:
        raise ValueError(f"{path} exists. Give another name, or replace it with --overwrite.")
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK | os.X_OK):
        raise ValueError(
            f"Cannot write {path}: the folder {target.parent} is missing or read-only."
        )


@contextlib.contextmanager
def _locked(path: FilePath) -> Iterator[None]:
    target = Path(path).expanduser().resolve()
    # The lock is empty and outlives its maker, who may be root: later owners must open it too.
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), mode=0o666)
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        logging.getLogger("fkjax").warning("Waiting for another command to finish with %s", path)
        lock.acquire()
    try:
        atomic.discard_drafts(target)  # A killed writer's may show people since removed.
        yield
    finally:
        lock.release()


def _of_people(faces: Faces, labels: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
    given = {_GIVEN + name: array for name, array in faces.arrays.items()}
    own = {"labels": labels, "images": faces.images, **given}
    return {prefix + name: array for name, array in own.items()}


def _people(arrays: stored.Stored, recipe: Recipe, prefix: str = "") -> tuple[Faces, np.ndarray]:
    """Inverts `_of_people`."""
    labels, images, start = arrays[prefix + "labels"], arrays[prefix + "images"], prefix + _GIVEN
    given = {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
    shaped = (images.dtype, images.shape[:-1]) == (np.uint8, (*labels.shape, *recipe.size))
    if not shaped or any(len(array) != len(images) for array in given.values()):
        raise ValueError("its images and labels do not agree")
    return Faces(images, given), labels


def _write(model: Model, path: FilePath) -> None:
    background = model.background
    arrays = {
        "classes": model.classes,
        **_of_people(*model.gallery),
        **(_of_people(background.faces, background.labels, _BACKGROUND) if background else {}),
        **stored.to_arrays(model.recipe, model.fitted),
    }
    _check_size(sum(np.asarray(array).nbytes for array in arrays.values()), path)
    header = {
        "format": FORMAT,
        "recipe": to_plain(model.recipe),
        "thresholds": model.thresholds and dataclasses.asdict(model.thresholds),
        "preprocessing": dataclasses.asdict(model.preprocessing),
        "background": background and {"alone": background.alone},
        "enrolled": model.enrolled,
        "doubts": {name: own.tolist() for name, own in model.doubts._asdict().items()},
        "roughness": model.roughness,
        "arrays": list(arrays),
    }
    with (
        atomic.replacing(path, mode=0o600, keep_access=_replaces_a_model(path)) as stream,
        zipfile.ZipFile(stream, "w") as archive,
    ):
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, default=to_plain))
        for name, values in arrays.items():
            array = np.asarray(values)
            member = zipfile.ZipInfo(f"{name}.npy")  # With no date: equal models, equal files.
            member.compress_type = _compression(array)
            with archive.open(member, "w", force_zip64=True) as content:
                np.lib.format.write_array(content, array, allow_pickle=False)


def _is_a_model(stream: BinaryIO) -> bool:
    start = stream.read(30 + len(_HEADER))  # A zip's first entry has its name after 30 bytes.
    return start.startswith(b"PK") and start.endswith(_HEADER.encode())


def _replaces_a_model(path: FilePath) -> bool:
    """Another kind of file, such as an empty one, does not say who may see these faces."""
    if not (target := Path(path).expanduser()).is_file():
        return False
    try:
        with target.open("rb") as stream:
            return _is_a_model(stream)
    except PermissionError:  # It may be another user's model.
        return True


def _compression(array: np.ndarray) -> int:
    """Deflates what shrinks by a tenth. Learned floats do not, and would only load slower."""
    sample = array.flat[: _SAMPLE_BYTES // max(array.itemsize, 1)].tobytes()
    pays = len(zlib.compress(sample)) < 0.9 * len(sample)
    return zipfile.ZIP_DEFLATED if pays else zipfile.ZIP_STORED


def _check_size(size: int, path: FilePath) -> None:
    if size > limits.MAX_BYTES:
        raise ValueError(
            f"{path}: the model's arrays take {size / 2**30:.1f} GiB, over the limit of "
            f"{limits.MAX_BYTES / 2**30:.0f} GiB. Fit it on fewer images."
        )


def _opened(path: FilePath) -> BinaryIO:
    try:
        return Path(path).expanduser().open("rb")
    except OSError as error:
        raise ValueError(f"Cannot read the model {path}: {error.strerror}.") from error


@contextlib.contextmanager
def _damage_reported(
    path: FilePath, errors: tuple[type[Exception], ...] = (Exception,)
) -> Iterator[None]:
    try:
        yield
    except errors as error:  # zipfile, zlib, json and NumPy raise a dozen unrelated types.
        raise ValueError(
            f"The model {path} is truncated or damaged ({error}). Copy or fit it again."
        ) from error


def _read(stream: BinaryIO, path: FilePath) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not _is_a_model(stream):
        raise ValueError(f"{path} is {'not' if stream.tell() else 'empty, not'} an fkjax model.")
    with _damage_reported(path):
        archive = zipfile.ZipFile(stream)
        with archive.open(_HEADER) as content:
            header = json.loads(content.read(_MAX_HEADER_BYTES))
        if type(header["format"]) is not int or header["format"] < 1:
            raise ValueError(f"its format is {header['format']!r}")
    if header["format"] > FORMAT:
        raise ValueError(
            f"The model {path} has format {header['format']}, which is newer than this fkjax's "
            f"format {FORMAT}. Upgrade fkjax."
        )
    _check_size(sum(member.file_size for member in archive.infolist()), path)
    arrays = {}
    with _damage_reported(path):
        for name in dict.fromkeys(header["arrays"]):
            with archive.open(f"{name}.npy") as content:
                arrays[name] = np.lib.format.read_array(content, allow_pickle=False)
                if content.read(1):  # The checksum is compared only at an entry's end.
                    raise ValueError(f"{name} is longer than its shape")
    return header, arrays


def _check_trust(limits: Thresholds | None, doubts: Doubts, images: int, classes: int) -> None:
    counts = zip(doubts, (images, classes, classes), strict=True)
    inside = all(((own >= 0) & (own < count)).all() for own, count in counts)
    if not inside or doubts.images.shape != doubts.resembled.shape:
        raise ValueError("its doubts and labels do not agree")
    if limits and not len(limits.offsets) == len(limits.scales) == classes:
        raise ValueError("its thresholds and classes do not agree")
    if limits and any(own and len(own) != len(CHANCES) for own in (limits.curve, limits.pairs)):
        raise ValueError("its thresholds are incomplete")


def _assemble(recipe: Any, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Contents:
    classes, gallery = arrays["classes"], Gallery(*_people(arrays, recipe))
    numbered = np.array_equal(np.unique(gallery.labels), np.arange(len(classes)))
    if not numbered or (classes.ndim, gallery.labels.dtype.kind) != (1, "i"):
        raise ValueError("its labels and classes do not agree")
    released = None
    if header["format"] == 1:
        released, roughness = header["thresholds"], texture.bounds(gallery.faces.images)
        header = header | {"background": None, "enrolled": 0, "roughness": roughness}
        header |= {"thresholds": None, "doubts": Doubts.none()._asdict()}
        released = released and {name: float(released[name]) for name in _RELEASED}
    limits = header["thresholds"] and Thresholds(
        **{name: from_plain(value, {}) for name, value in header["thresholds"].items()}
    )
    images, resembled, twins = (np.array(header["doubts"][name], int) for name in Doubts._fields)
    doubts = Doubts(images, resembled, twins.reshape(-1, 2))
    _check_trust(limits, doubts, len(gallery.labels), len(classes))
    background = header["background"] and Background(
        *_people(arrays, recipe, _BACKGROUND), bool(header["background"]["alone"])
    )
    low, high = map(float, header["roughness"])
    return Contents(
        recipe,
        classes,
        gallery,
        limits,
        Preprocessing(**header["preprocessing"]),
        background,
        int(header["enrolled"]),
        doubts,
        (low, high),
        arrays,
        released,
    )
