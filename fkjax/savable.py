"""Recipes as plain data, so that a model file needs no pickle."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T", bound=type)
_TYPES: dict[str, type] = {}


def savable(kind: T) -> T:
    """Marks a frozen dataclass as fit for a model file. Its name and fields are then format."""
    _TYPES[kind.__name__] = kind
    return kind


def to_plain(value: Any) -> Any:
    """Returns JSON-able data. A user's own function or object is recorded by name alone."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.generic | np.ndarray | jax.Array) and not value.ndim:
        return value.item()
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    kind: Any = type(value)
    if kind in _TYPES.values():
        fields = {f.name: to_plain(getattr(value, f.name)) for f in dataclasses.fields(kind)}
        return {"type": kind.__name__, "fields": fields}
    return {"custom": getattr(value, "__name__", kind.__name__)}


def from_plain(data: Any, custom: Mapping[str, Any]) -> Any:
    """Inverts `to_plain`, taking the user's own functions and objects from `custom`."""
    if isinstance(data, list):
        return tuple(from_plain(item, custom) for item in data)
    if not isinstance(data, dict):
        return data
    if "custom" in data:
        name = data["custom"]
        if name not in custom:
            raise ValueError(
                f"this model uses your own {name!r}, and a model file holds no code; "
                f"open it with fkjax.load(path, custom={{{name!r}: ...}})"
            )
        return custom[name]
    fields = {name: from_plain(item, custom) for name, item in data["fields"].items()}
    return _TYPES[data["type"]](**fields)
