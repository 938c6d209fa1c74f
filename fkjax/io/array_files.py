"""The named arrays in NumPy's and MATLAB's files, whose sizes are known before they are read."""

import contextlib
import functools
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from fkjax.io import limits

_NUMPY_ADVICE = (
    "is damaged or holds pickled objects. Save plain arrays with NumPy, and names as "
    "np.array(names, dtype=str)"
)
_MATLAB_ADVICE = "is not a readable .mat file. In MATLAB, save it again with '-v7'"
_MATLAB_TYPES = {"sparse": "f8", "logical": "?", "char": "U1"} | {
    name: name
    for name in ("double", "single", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))
}


class Stored(NamedTuple):
    """An array's header, and a function that reads the array."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], np.ndarray]

    def read_list(self, what: str) -> np.ndarray:
        """Returns labels or paths, which may take as much room as a table."""
        if math.prod(self.shape) * max(self.dtype.itemsize, 8) > limits.MAX_TABLE_BYTES:
            raise ValueError(f"{what} are over the limit of {limits.MAX_TABLE_BYTES >> 20} MiB.")
        return self.read()


def npy_array(file: Path) -> Stored:
    """Describes an .npy file."""
    with _explained(file, _NUMPY_ADVICE), file.open("rb") as stream:
        return Stored(*_header(stream), functools.partial(_load, file))


def is_frame(file: Path) -> bool:
    """Whether a file is an .npy that holds one image."""
    try:
        shape = npy_array(file).shape if file.suffix.lower() == ".npy" else ()
    except ValueError:
        return False
    return len(shape) in (2, 3) and min(shape[:2]) > 4 >= math.prod(shape[2:])


def npz_arrays(file: Path) -> dict[str, Stored]:
    """Describes each array of an .npz file."""
    with _explained(file, "is not a readable .npz file"), zipfile.ZipFile(file) as archive:
        return {
            name[:-4]: Stored(*_header(archive.open(name)), functools.partial(_load, file, name))
            for name in archive.namelist()
            if name.endswith(".npy")
        }


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    npy = np.lib.format
    first = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    return shape, dtype


def _load(file: Path, member: str | None = None) -> np.ndarray:
    with _explained(file, _NUMPY_ADVICE):
        if member is None:
            return np.load(file, allow_pickle=False)
        with np.load(file, allow_pickle=False) as arrays:
            return arrays[member]


def mat_arrays(file: Path) -> dict[str, Stored]:
    """Describes each variable of a .mat file. Cells and structures have the dtype `object`."""
    from scipy import io, sparse  # Slow to import, and seldom needed.

    def read(name: str) -> np.ndarray:
        with _explained(file, _MATLAB_ADVICE):
            array = io.loadmat(file, variable_names=[name])[name]
            if sparse.issparse(array):
                array = array.tocsc()
                array.check_format()  # `toarray` trusts the indices.
                return array.toarray()
            if array.dtype == object:  # A cell array of labels.
                return np.concatenate([cell.ravel() for cell in array.ravel()])
            return np.char.rstrip(array) if array.dtype.kind == "U" else array  # Padded rows.

    with _explained(file, _MATLAB_ADVICE):
        variables = None if io.matlab.matfile_version(file)[0] == 2 else io.whosmat(file)
    if variables is None:
        raise ValueError(
            f"{file} is in MATLAB's v7.3 (HDF5) format, which fkjax cannot read. In MATLAB, save "
            "it again with '-v7'."
        )
    return {
        name: Stored(shape, np.dtype(_MATLAB_TYPES.get(kind, "O")), functools.partial(read, name))
        for name, shape, kind in variables
    }


@contextlib.contextmanager
def _explained(file: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # These parsers raise many unrelated types.
        raise ValueError(f"{file} {advice} ({error}).") from error
