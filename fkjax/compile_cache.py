"""Keeps compiled programs between runs of the commands and the studies."""

import os
import warnings
from pathlib import Path

import jax


def enable() -> None:
    """Turns on JAX's persistent cache in a folder of the user's own, if one can be written.

    JAX_COMPILATION_CACHE_DIR names another folder, and JAX_ENABLE_COMPILATION_CACHE=0 turns the
    cache off. Call this before the first compilation.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        try:
            home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            folder = home / "fkjax"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)  # JAX runs what it finds there. This fails on another's folder.
        except (OSError, RuntimeError):
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # An entry that cannot be read or written only costs its compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
