"""Keeps compiled programs between runs of the commands and the studies."""

import os
import warnings
from pathlib import Path

import jax


def enable() -> None:
    """Turns on JAX's persistent cache in a folder of the user's own, if one can be written.

    JAX_COMPILATION_CACHE_DIR names another folder, and JAX_ENABLE_COMPILATION_CACHE=0 turns the
    cache off. Call this before the first compilation.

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
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # An entry that cannot be read or written only costs its compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
