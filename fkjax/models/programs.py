"""Bounds the compiled programs that a process keeps while its models grow and shrink.

JAX keeps a program for every shape that it has met, and learning has the gallery's size in its
shapes. Each program holds memory and some of the process's limited memory mappings.
"""

import sys
from collections.abc import Hashable, Iterator
from typing import Any

import jax

_KEPT = 4  # Sizes. Someone who is enrolled and removed again then compiles nothing.
# These modules' programs take a fixed number of images at a time, and are slow to compile.
_ANY_SIZE = (
    "fkjax.images.descriptors",
    "fkjax.images.jitter",
    "fkjax.images.phase_congruency",
    "fkjax.recognition.maps",
)
_sizes: set[Hashable] = set()


def _jitted() -> Iterator[Any]:
    """Yields the jitted functions and methods that fkjax has imported."""
    for name, module in list(sys.modules.items()):
        if name.startswith("fkjax.") and name not in _ANY_SIZE:
            own = [x for x in vars(module).values() if getattr(x, "__module__", None) == name]
            own += [method for x in own if isinstance(x, type) for method in vars(x).values()]
            yield from (x for x in own if isinstance(x, jax.stages.Wrapped))


def make_room(size: Hashable) -> None:
    """Drops fkjax's own programs if learning at this size would be one too many."""
    if size not in _sizes and len(_sizes) >= _KEPT:
        _sizes.clear()
        for function in _jitted():
            function.clear_cache()
    _sizes.add(size)
