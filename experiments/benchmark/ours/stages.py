"""The pure stages: every public jitted function, the metrics and the degradations.

They are found, not listed. Each argument that has no default is looked up by its name.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from experiments.benchmark.case import Job
from experiments.benchmark.peers.preprocessing import pyramid
from experiments.benchmark.peers.window_kernels import mean_distance
from experiments.benchmark.workload import Workload
from fkjax.images import align, registration, wavelets
from fkjax.kernels.face_kernel import Terms
from fkjax.kernels.functions import gaussian_kernel, squared_distances
from fkjax.kernels.regions import sliding_regions
from fkjax.modular import modules, pooled, voting, weights
from fkjax.selection.criteria import KernelCriterion, window_summaries
from fkjax.subspaces.gda import gda

_PACKAGES = ("images", "kernels", "selection", "subspaces", "modular")
_ON_THE_HOST = ("images.degrade", "metrics")
_SIZE, _WINDOW = (44, 36), (12, 16)
_OF_BANDS = "move", "shake", "cover", "spoil", "pose_maps", "register"
_OF_CHANNELS = "learn_step", "separation", "learn_whitening", "whiten"
Get = Callable[[str], Any]

_CONSTANTS: dict[str, Any] = {
    "window": _WINDOW,
    "size": _SIZE,
    "corner": np.array([8, 8]),
    "subset": np.arange(14) * 40,
    "covered": np.tri(22, 18, dtype=bool),
    "eyes": align.eye_places((88, 72)),
    "pixels": modules.pixel_numbers(modules.Blocks((4, 4)), _SIZE),
    "criterion": KernelCriterion(),
    "components": 12,
    "method": "kpca",
    "sigma": 2.0,
    "factor": 3.0,
    "quality": 30,
    "far": 0.01,
    "label": 0,
    "channels": 8,
    "basis": np.eye(8, dtype=np.float32),
    "image_size": np.array([88, 72]),
}
# Each is a function of `get`, which returns any other by its name. `gallery` is given.
_DERIVED: dict[str, Callable[[Get], Any]] = {
    "images": lambda get: get("gallery").images.astype(np.float32),
    "labels": lambda get: get("gallery").labels,
    "classes": lambda get: get("gallery").classes,
    "two_classes": lambda get: get("labels") % 2,
    "image": lambda get: get("images")[0],
    "mirrored": lambda get: get("images")[:, :, ::-1].copy(),
    "maps": lambda get: pyramid(get("gallery").images)[1][..., None],
    "cells": lambda get: get("maps")[0, ..., 0],
    "vectors": lambda get: get("maps").reshape(len(get("maps")), -1),
    "banded": lambda get: get("images")[..., None],
    "poses": lambda get: np.full((len(get("images")), 4), 1.5, np.float32),
    "seeds": lambda get: np.arange(len(get("images"))),
    "gradients": lambda get: registration.pose_maps(get("banded")),
    "steps": lambda get: np.stack([_bound(registration.learn_step, get)()] * 3),
    "mean": lambda get: get("gradients").mean(0),
    "wavelets": lambda get: wavelets.haar(get("images")),
    "gamma": lambda get: 0.5 / mean_distance(get("maps")[..., 0], _WINDOW),
    "terms": lambda get: Terms(
        sliding_regions(_SIZE, _WINDOW)[get("subset")], np.full(14, get("gamma")), np.ones(14)
    ),
    "kernel": lambda get: gaussian_kernel(get("vectors"), get("vectors"), sigma=40.0),
    "kernels": lambda get: np.stack([get("kernel") ** power for power in range(1, 8)]),
    "distances": lambda get: squared_distances(get("vectors"), get("vectors")),
    "subspace": lambda get: _bound(gda, get)(),
    "summaries": lambda get: _bound(window_summaries, get)(),
    "score": lambda get: functools.partial(
        get("criterion").score, labels=get("labels"), classes=get("classes")
    ),
    "pooled_subspace": lambda get: _bound(pooled.pooled_pca, get)(),
    "committee": lambda get: _bound(voting.fit_committee, get)(),
    "model": lambda get: _bound(weights.fit_face_model, get)(),
    "weights": lambda get: np.ones((len(get("pixels")), len(get("maps"))), np.float32),
    "scores": lambda get: np.random.default_rng(0).random((len(get("labels")), get("classes"))),
    "genuine": lambda get: get("scores").max(1),
    "subset_size": lambda get: len(get("subset")),
}
# A parameter, in every function or in one, that takes the value of another name.
_ALIASES = {
    **dict.fromkeys(("x", "y"), "vectors"),
    **dict.fromkeys(("regular", "irregular"), "distances"),
    **dict.fromkeys(("impostor", "strangers"), "scores"),
    **{f"{name}.{side}": "maps" for name in ("window_kernel", "face_kernel") for side in "xy"},
    **dict.fromkeys(("modsffs.size", "select_windows.size"), "subset_size"),
    **{f"{name}.images": "banded" for name in _OF_BANDS},
    **{f"{name}.maps": "gradients" for name in _OF_CHANNELS},
    "nuisances": "gradients",
    "learn_step.size": "image_size",
    "shake.pixels": "sigma",
    "gammas": "gamma",
    "rows": "kernel",
    "reference": "image",
    "predicted": "labels",
    "fuse.a": "images",
    "fuse.b": "mirrored",
    "kfd.labels": "two_classes",
    "pooled_coordinates.subspace": "pooled_subspace",
}


@functools.cache
def stages() -> dict[str, Callable[..., Any]]:
    """Returns the stages by names such as "subspaces.gda"."""
    homes = [
        f"{package}.{module.name}"
        for package in _PACKAGES
        for module in pkgutil.iter_modules(importlib.import_module(f"fkjax.{package}").__path__)
    ]
    return {
        f"{home.split('.')[0]}.{name}": function
        for home in [*homes, "metrics"]
        for name, function in vars(importlib.import_module(f"fkjax.{home}")).items()
        if not name.startswith("_")
        and getattr(function, "__module__", None) == f"fkjax.{home}"
        and (
            isinstance(function, jax.stages.Wrapped)
            or (home in _ON_THE_HOST and inspect.isfunction(function))
        )
    }


def inputs(function: Callable[..., Any]) -> dict[str, str]:
    """Returns the name of the value that each of a stage's required parameters takes."""
    names = {
        name: _ALIASES.get(f"{function.__name__}.{name}", _ALIASES.get(name, name))
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
    }
    if unknown := set(names.values()) - {*_CONSTANTS, *_DERIVED}:
        raise ValueError(f"{function.__name__} needs {sorted(unknown)}; add them to {__name__}.")
    return names


def _bound(function: Callable[..., Any], get: Get) -> functools.partial[Any]:
    return functools.partial(function, **{name: get(of) for name, of in inputs(function).items()})


def stage(work: Workload, name: str) -> Job:
    """One of `stages`, with its default options. A jitted one finds its arrays on the device."""
    given, function = _CONSTANTS | {"gallery": work.part("gallery")}, stages()[name]

    @functools.cache
    def get(name: str) -> Any:
        return given[name] if name in given else _DERIVED[name](get)

    run = _bound(function, get)
    if isinstance(function, jax.stages.Wrapped):
        arrays = {n: a for n, a in run.keywords.items() if isinstance(a, np.ndarray)}
        run = functools.partial(run, **jax.device_put(arrays))
    jax.block_until_ready(run.keywords)
    return Job(run, f"{function.__name__}, gallery of {len(get('labels')):,} images")
