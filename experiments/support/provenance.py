"""Which code a study's results come from, so that those of edited code are never reused.

The code is all of fkjax, the study's own package, and every other imported module that is not
installed as a library. Modules are known by name and content, so a project may move.
"""

import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import fkjax  # noqa: F401  So that the last line sees its source too.

Code = dict[str, str]  # Checksums by module's name. All of fkjax has one.
Namespace = Mapping[str, Any]
_UNKNOWN = "unknown"  # The code in memory is not that of any file.
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_first_seen: dict[str, tuple[object, str]] = {}


def checksum(parts: Iterable[bytes]) -> str:
    """Returns a short checksum."""
    return hashlib.sha256(b"".join(parts)).hexdigest()[:10]


class Watch:
    """The code of one run, which grows if the study imports more as it works."""

    def __init__(self, functions: Iterable[Any]) -> None:
        """`functions` are the study's. Their modules count, wherever they are installed."""
        plain = (inspect.unwrap(getattr(f, "func", f)) for f in functions)  # Under any partial.
        homes = [f.__globals__ for f in plain if hasattr(f, "__globals__")]
        self._homes = {home.get("__name__", "the study"): home for home in homes}
        self._packages = {"fkjax", "experiments", *map(_package, self._homes.values())}
        self._start, loaded = time.time(), self._loaded()
        self._seen = set(loaded)
        units = dict.fromkeys(map(_unit, loaded))
        self._at_start = {name: _as_imported(name, loaded[name]) for name in units}
        self._code = dict(self._at_start)

    def code(self) -> Code:
        """Returns what has been imported so far. A later edit does not change what is running."""
        for name, namespace in self._loaded().items():
            if name not in self._seen:
                self._seen.add(name)
                if self._start < Path(namespace["__file__"]).stat().st_mtime <= time.time():
                    self._code[_unit(name)] = _UNKNOWN  # Was it edited before its import, or after?
                elif _unit(name) not in self._code:
                    self._code[name] = _as_imported(name, namespace)
        return dict(self._code)

    def changed_since(self, before: Code) -> str | None:
        """Names a module that is not surely as it was in an earlier run."""
        for name in before | self._at_start:
            now = self._code.get(name) or _not_yet_imported(name)
            if now == _UNKNOWN or now != before.get(name):
                return "the study's file" if name == "__main__" else name
        return None

    def _loaded(self) -> dict[str, Namespace]:
        modules = {name: getattr(m, "__dict__", {}) for name, m in sys.modules.copy().items()}
        return {
            name: namespace
            for name, namespace in modules.items()
            if (file := namespace.get("__file__"))
            and (_package(namespace) in self._packages or not _is_library(file))
            and Path(file).is_file()
            and name != "__mp_main__"  # multiprocessing's second name for __main__.
        } | self._homes


def _unit(name: str) -> str:
    return "fkjax" if name.startswith("fkjax.") else name


def _package(namespace: Namespace) -> str:
    name = getattr(namespace.get("__spec__"), "name", None) or namespace.get("__name__")
    return str(name).partition(".")[0]


def _is_library(file: str) -> bool:
    installed = "site-packages" in file or "dist-packages" in file
    return installed or Path(file).is_relative_to(_STANDARD_LIBRARY)


def _on_disk(name: str, file: str | None) -> str:
    if not file or not Path(file).is_file():
        return _UNKNOWN
    files = sorted(Path(file).parent.rglob("[!.]*.py")) if name == "fkjax" else [Path(file)]
    # As Python does, ignore the line endings, which differ between checkouts.
    return checksum(file.read_bytes().replace(b"\r\n", b"\n") + b"\0" for file in files)


def _as_imported(name: str, namespace: Namespace) -> str:
    """Returns a module's checksum, unless its file was edited and it was not imported again."""
    now = _on_disk(name, namespace.get("__file__"))
    this_import = namespace.get("__spec__") or namespace
    if name not in _first_seen or _first_seen[name][0] is not this_import:
        _first_seen[name] = this_import, now
    return now if now == _first_seen[name][1] else _UNKNOWN


def _not_yet_imported(name: str) -> str:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return _UNKNOWN
    return _on_disk(name, spec.origin if spec else None)


Watch([])  # See the study's file now: it may be saved again in the seconds that JAX takes to load.
