"""Keeps compiled programs between runs of the commands and the studies."""

import atexit
import contextlib
import functools
import glob
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

MAX_BYTES = 2**29  # A first fit adds a few megabytes.
_UNREADABLE = re.compile("Error reading persistent compilation cache entry for '(.*?)': ")


def enable() -> None:
    """Turns on JAX's persistent cache in a folder of the user's own, if one can be written.

    JAX_COMPILATION_CACHE_DIR names another folder, and JAX_ENABLE_COMPILATION_CACHE=0 turns the
    cache off. Call this before the first compilation. A damaged entry is replaced, and fkjax's own
    folder is trimmed to `MAX_BYTES` when the program ends.

    It also turns off XLA's trials of GPU kernels, unless XLA_FLAGS sets their level. They would add
    minutes to a first fit that then takes a second.
    """
    xla_flags = os.environ.get("XLA_FLAGS", "")
    if "xla_gpu_autotune_level" not in xla_flags and (not xla_flags or xla_flags.startswith("-")):
        os.environ["XLA_FLAGS"] = f"--xla_gpu_autotune_level=0 {xla_flags}".strip()
    if jax.config.values["jax_compilation_cache_dir"] is None:
        try:
            home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            folder = home / "fkjax"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)  # JAX runs what it finds there. This fails on another's folder.
        except (OSError, RuntimeError):
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        atexit.register(_trim, folder, folder.stat().st_mtime_ns)
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # An entry that cannot be read or written only costs its compilation.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    warnings.filterwarnings("always", _UNREADABLE.pattern)
    if getattr(warnings.showwarning, "func", None) is not _discard_unreadable:
        warnings.showwarning = functools.partial(_discard_unreadable, warnings.showwarning)


def _discard_unreadable(
    show: Callable[..., None], message: Warning | str, *where: Any, **more: Any
) -> None:
    """Deletes an entry that JAX warns of, just before it compiles the program and stores it.

    JAX never overwrites an entry. Its warning, the only sign of damage, names the program and not
    the entry, so the program's entries for other shapes go too.
    """
    if not (unreadable := _UNREADABLE.match(str(message))):
        show(message, *where, **more)
        return
    folder = Path(jax.config.values["jax_compilation_cache_dir"])
    for entry in folder.glob(f"{glob.escape(unreadable[1])}-*-cache"):
        with contextlib.suppress(OSError):
            entry.unlink()


def _trim(folder: Path, modified_at_start: int) -> None:
    """Deletes the entries that were used longest ago, if this run may have added any.

    JAX's own limit would read the whole folder at every compilation, and lock it at every look-up.
    """
    with contextlib.suppress(OSError):  # Another run is trimming, or the folder was deleted.
        if folder.stat().st_mtime_ns == modified_at_start:
            return
        entries = {entry: entry.stat() for entry in folder.glob("*-cache")}
        excess = sum(status.st_size for status in entries.values()) - MAX_BYTES
        for entry in sorted(entries, key=lambda entry: entries[entry].st_atime):
            if excess <= 0:
                break
            entry.unlink(missing_ok=True)
            excess -= entries[entry].st_size
