"""A study's output folder, which holds the results of one setting and overwrites nothing else.

`repeats/N.npz` is a finished repeat, written whole or not at all, and everything else is made from
those. `repeats/study.json` says which settings and code they are results of, and which files are
the study's own.
"""

import contextlib
import itertools
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import filelock
from matplotlib.figure import Figure

from experiments.support import results
from experiments.support.provenance import Code, Watch
from experiments.support.results import Repeat, Results, Row
from fkjax import plots, tables
from fkjax.io.atomic import replacing

Identity = dict[str, str]
_RECORD = "repeats/study.json"
_ELSEWHERE = "Give another --out, or none."


def difference(first: Identity, second: Identity) -> str | None:
    """Names the first thing in which two runs differ."""
    for name in first | second:
        if first.get(name) != second.get(name):
            return f"{name} is {first.get(name, 'unset')} against {second.get(name, 'unset')}"
    return None


def _read_record(path: Path) -> tuple[Identity, Code, list[str]]:
    try:
        record = json.loads((path / _RECORD).read_bytes())
        return dict(record["identity"]), dict(record.get("code", {})), list(record["files"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path / _RECORD} is damaged or not a study's. {_ELSEWHERE}") from error


def _has_results(path: Path) -> bool:
    return any(path.glob("repeats/*.npz")) or (path / "results.csv").exists()


def for_this_code(path: Path, watch: Watch) -> Path:
    """Returns the first of PATH, PATH-2, PATH-3 and so on that holds no other code's results."""
    candidate, numbers = path, itertools.count(2)
    while (
        (candidate / _RECORD).exists()
        and _has_results(candidate)
        and watch.changed_since(_read_record(candidate)[1])
    ):
        candidate = path.with_name(f"{path.name}-{next(numbers)}")
    return candidate


class Folder:
    """An output folder that was checked to be this run's. Get one from `claimed`."""

    def __init__(self, path: Path, identity: Identity, watch: Watch, repeats: int) -> None:
        self.path, self._identity = path, identity
        self._record = path / _RECORD
        self.code: Code = {}  # Of the finished repeats.
        self._own: list[str] = []
        self.finished: dict[int, Repeat] = {}
        saved = sorted(self._record.parent.glob("*.npz"))
        if self._record.exists():
            self._check_record(watch)
        elif saved:
            raise ValueError(f"{saved[0]} is not this study's. {_ELSEWHERE}")
        for name in ("results.csv", "summary.csv", "flags.cfg"):
            self._refuse_foreign(name)
        for file in saved:
            # A damaged repeat is simply measured again.
            with contextlib.suppress(ValueError, EOFError, zipfile.BadZipFile, zlib.error):
                self.finished[int(file.stem)] = results.decode(file.read_bytes())
        if (held := max(self.finished, default=-1) + 1) > repeats:
            raise ValueError(
                f"{path} holds {held} repeats, more than --repeats={repeats}. Give "
                f"--repeats={held} or more, or another --out."
            )

    def _check_record(self, watch: Watch) -> None:
        identity, code, self._own = _read_record(self.path)
        if not _has_results(self.path):
            return
        changed = difference(identity, self._identity)
        if not changed and (module := watch.changed_since(code)):
            changed = f"the code of {module} has changed, or cannot be checked"
        if changed:
            raise ValueError(
                f"{self.path} holds other results than this run's: {changed}. {_ELSEWHERE}"
            )
        self.code = code

    def _refuse_foreign(self, name: str) -> None:
        file = self.path / name
        if name not in self._own and (file.exists() or file.is_symlink()):
            raise ValueError(
                f"{file} was not written by this study. Move it, or use another --out."
            )

    def _claim(self, name: str) -> Path:
        """Records a file as the study's own before it is written, so that a kill does no harm."""
        self._refuse_foreign(name)
        self._own = sorted({*self._own, name})
        record = {"identity": self._identity, "code": self.code, "files": self._own}
        with replacing(self._record) as stream:
            stream.write(json.dumps(record, indent=1).encode())
        return self.path / name

    def add(self, repeat: int, content: bytes, code: Code) -> None:
        """Saves a repeat, as `results.encode` gave it, and the code that it ran.

        It also updates results.csv.
        """
        self.code |= code
        self._claim("results.csv")  # The record names the code before its repeat is there.
        with replacing(self._record.with_name(f"{repeat}.npz")) as stream:
            stream.write(content)
        self.finished[repeat] = results.decode(content)
        self.write_table("results.csv", self.results().rows)

    def results(self) -> Results:
        """Returns the finished repeats, in order."""
        repeats = [self.finished[repeat] for repeat in sorted(self.finished)]
        return Results([row for r in repeats for row in r.rows], [r.kept for r in repeats])

    def write_flags(self, text: str) -> None:
        """Writes flags.cfg. Call it before `add`: it also records what the folder is for."""
        with replacing(self._claim("flags.cfg")) as stream:
            stream.write(text.encode(errors="surrogateescape"))

    def write_table(self, name: str, rows: list[Row]) -> None:
        """Writes a CSV file. A cell that a row lacks is empty."""
        header = results.columns(rows)
        tables.write_csv(self._claim(name), header, (map(row.get, header) for row in rows))

    def write_figure(self, name: str, figure: Figure) -> None:
        """Writes NAME.png."""
        plots.save(figure, self._claim(f"{name}.png"))


@contextlib.contextmanager
def claimed(path: Path, identity: Identity, watch: Watch, repeats: int) -> Iterator[Folder]:
    """Yields the folder, locked against other runs, or raises if it holds other results."""
    try:
        (path / "repeats").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(
            f"Cannot use {path} as a folder: {error.strerror}. Change --out."
        ) from error
    try:
        lock = filelock.FileLock(path / "repeats" / "study.lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise ValueError(
            f"Another run is writing to {path}. Wait, or use another --out."
        ) from error
    with lock:
        yield Folder(path, identity, watch, repeats)
