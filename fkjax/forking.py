"""A forked process has none of JAX's threads, and would wait for them for ever."""

import os
import sys

_forked_after_start = False


def _note_fork() -> None:
    global _forked_after_start
    if "jax" in sys.modules:
        from jax.extend.backend import get_backend

        # JAX has no public flag for having started, but it counts its look-ups of a backend.
        _forked_after_start = bool(get_backend.cache_info().misses)


def check() -> None:
    """Raises an error in a process that was forked after JAX had started."""
    if _forked_after_start:
        raise RuntimeError(
            "This process was forked after JAX had started, so JAX would hang in it. Start workers "
            'with "spawn", as in multiprocessing.get_context("spawn").Pool().'
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
