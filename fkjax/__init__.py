"""Face kernels in JAX: learn where to look, then recognise people from a few images.

Names load on first use, so importing the package does not import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

importlib.import_module("fkjax.forking")  # It must be watching before the process forks.

if TYPE_CHECKING:
    from fkjax import recipes as recipes
    from fkjax.io.dataset import load_dataset as load_dataset
    from fkjax.io.sample import load_sample as load_sample
    from fkjax.models.comparing import cluster as cluster
    from fkjax.models.comparing import compare as compare
    from fkjax.models.comparing import embed as embed
    from fkjax.models.fitting import enroll as enroll
    from fkjax.models.fitting import fit as fit
    from fkjax.models.fitting import remove as remove
    from fkjax.models.matching import explain as explain
    from fkjax.models.matching import identify as identify
    from fkjax.models.matching import predict as predict
    from fkjax.models.matching import scores as scores
    from fkjax.models.matching import verify as verify
    from fkjax.models.model import Model as Model
    from fkjax.models.model_file import load as load
    from fkjax.models.model_file import save as save
    from fkjax.models.pure import apply as apply
    from fkjax.models.pure import learn as learn
    from fkjax.recognition import discriminants as discriminants
    from fkjax.recognition import maps as maps
    from fkjax.recognition.copies import Jitter as Jitter
    from fkjax.recognition.face_kernel import FaceKernel as FaceKernel
    from fkjax.recognition.parts import Part as Part
    from fkjax.recognition.sweep import sweep as sweep
    from fkjax.selection.criteria import criterion_map as criterion_map

_NAMES = {
    "io.dataset": ["load_dataset"],
    "io.sample": ["load_sample"],
    "models.matching": ["explain", "identify", "predict", "scores", "verify"],
    "models.comparing": ["cluster", "compare", "embed"],
    "models.fitting": ["enroll", "fit", "remove"],
    "models.model": ["Model"],
    "models.model_file": ["load", "save"],
    "models.pure": ["apply", "learn"],
    "recognition.copies": ["Jitter"],
    "recognition.face_kernel": ["FaceKernel"],
    "recognition.parts": ["Part"],
    "recognition.sweep": ["sweep"],
    "selection.criteria": ["criterion_map"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
_MODULES = {
    "discriminants": "recognition.discriminants",
    "maps": "recognition.maps",
    "recipes": "recipes",
}
__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"fkjax.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fkjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fkjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
