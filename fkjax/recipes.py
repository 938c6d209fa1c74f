"""Ready-made recipes for `fkjax.fit`. Keyword `fields` replace those of `FaceKernel`.

>>> import fkjax
>>> fkjax.recipes.mrfk(features=6, batch_size=None).name
'MRFK6-12'
"""

import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from fkjax.kernels.regions import Size
from fkjax.modular.recipes import SINGLE_SENSOR
from fkjax.modular.recipes import adaptive_modules as adaptive_modules
from fkjax.modular.recipes import decision_fusion as decision_fusion
from fkjax.modular.recipes import equal_modules as equal_modules
from fkjax.modular.recipes import feature_kernels as feature_kernels
from fkjax.modular.recipes import modular_pca as modular_pca
from fkjax.modular.recipes import neighbourhood_kpca as neighbourhood_kpca
from fkjax.modular.recipes import neighbourhood_pca as neighbourhood_pca
from fkjax.modular.recipes import one_band as one_band
from fkjax.modular.recipes import wavelet_fusion as wavelet_fusion
from fkjax.recognition.copies import Jitter
from fkjax.recognition.discriminants import CKFD, GDA, ICA, KDA, PCA, Discriminant, Fisher
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.maps import Band, Gabor, Given, Intensity, Ridges, SignCodes
from fkjax.recognition.metric import Metric
from fkjax.recognition.parts import Part
from fkjax.recognition.personal import PersonalKernel
from fkjax.recognition.recipe import Recipe

# Table 5.1: the window at levels 1, 2 and 3.
CONFIGS: dict[int, tuple[Size, Size, Size]] = {
    1: ((6, 8), (12, 16), (24, 32)),
    2: ((8, 10), (16, 20), (32, 40)),
    3: ((12, 16), (24, 32), (48, 64)),
}
_DEPTH = 14  # The thesis searches every level up to this many windows.
_BANDWIDTH = 8.0  # The best for pixel kernels on training folds of ORL, Yale B and LFW.
_THESIS: dict[str, Any] = {
    "bandwidth": _BANDWIDTH,
    "shared_sigma": True,
    "overlap": 0.75,
    "batch_size": 27,
}


def default(**fields: Any) -> FaceKernel:
    """Returns the most accurate recipe: a metric on small windows of three maps of each image.

    A metric has no batches, so with a `batch_size` the discriminant is KDA.
    """
    maps = SignCodes(), Ridges(), Gabor()
    recipe = FaceKernel(
        "default",
        tuple(Part(kind, (3, 2), features=32, whole=32.0, channels=24) for kind in maps),
        discriminant=Metric() if fields.get("batch_size") is None else KDA(),
        registration=8,
        warp=4,
        smears=(0.0, 1.0, 3.0),
        jitter=Jitter(mirror=True, copies=12, shift=4.0, spoil=True),
        bandwidth=_BANDWIDTH,
        sample=384,
        learn_weights=True,
        landmarks=6144,
    )
    return dataclasses.replace(recipe, **fields)


def _searched(level: int, features: int, config: int, window: Size | None = None) -> Part:
    if config not in CONFIGS:
        raise ValueError(f"config must be 1, 2 or 3, got {config}")
    return Part(Intensity(level), window or CONFIGS[config][level - 1], features, depth=_DEPTH)


def _checked(levels: Sequence[int], features: int = 1) -> str:
    """Returns the levels as they appear in a name."""
    valid = isinstance(levels, Collection) and set(levels) <= {1, 2, 3}
    if not valid or not 0 < len(levels) == len(set(levels)):
        raise ValueError(f"levels must be a list of some of 1, 2 and 3, each once, got {levels}")
    if features < 1:
        raise ValueError(f"features must be at least 1, got {features}")
    return "".join(map(str, sorted(levels)))


def single_resolution(
    level: int = 2, features: int = 8, config: int = 3, window: Size | None = None, **fields: Any
) -> FaceKernel:
    """Returns `features` windows of one level, chosen from all of its windows (section 5.5.1)."""
    name = f"SRFK{features}-{_checked([level], features)}"
    recipe = FaceKernel(name, (_searched(level, features, config, window),), **_THESIS)
    return dataclasses.replace(recipe, **fields)


def mrfk(
    levels: Sequence[int] = (1, 2), features: int = 8, config: int = 3, **fields: Any
) -> FaceKernel:
    """Returns the multiresolution face kernel: `features` windows of each level (section 5.5.2).

    The search always climbs from level 1, whichever levels are used.
    """
    name = f"MRFK{features}-{_checked(levels, features)}"
    climb = range(1, max(levels) + 1)
    parts = tuple(_searched(level, features * (level in levels), config) for level in climb)
    return dataclasses.replace(FaceKernel(name, parts, **_THESIS), **fields)


def hmrfk(
    levels: Sequence[int] = (1, 2),
    whole: int = 2,
    features: int = 8,
    config: int = 3,
    **fields: Any,
) -> FaceKernel:
    """Returns the hybrid kernel: `mrfk` plus the whole face at level `whole` (section 5.5.3)."""
    recipe = mrfk(levels, features, config)
    parts = *recipe.parts, Part(Intensity(whole), whole=1.0)
    recipe = dataclasses.replace(recipe, name=f"H{recipe.name}h{whole}", parts=parts)
    return dataclasses.replace(recipe, **fields)


def whole_face(levels: Sequence[int] = (3,), **fields: Any) -> FaceKernel:
    """Returns the thesis's baseline: one whole-face kernel for each level, in the same batches."""
    name = f"whole face {_checked(levels)}"
    parts = tuple(Part(Intensity(level), whole=1.0) for level in sorted(levels))
    return dataclasses.replace(FaceKernel(name, parts, **_THESIS), **fields)


def personal(**fields: Any) -> PersonalKernel:
    """Returns one face kernel for each person, against a sample of the rest (section 6.1.1).

    Its `fields` are those of `PersonalKernel`.
    """
    return PersonalKernel(**fields)


def _classical(name: str, discriminant: Discriminant, kernel: str, fields: dict) -> FaceKernel:
    parts = (Part(Intensity(mask=False), whole=1.0, kernel=kernel),)
    return dataclasses.replace(
        FaceKernel(name, parts, discriminant=discriminant, bandwidth=_BANDWIDTH), **fields
    )


def pca(**fields: Any) -> FaceKernel:
    """Returns eigenfaces. Like all the classical recipes, it sees the whole equalised image."""
    return _classical("PCA", PCA(), "linear", fields)


def lda(**fields: Any) -> FaceKernel:
    """Returns Fisherfaces."""
    return _classical("LDA", Fisher(), "linear", fields)


def ica1(**fields: Any) -> FaceKernel:
    """Returns ICA with independent basis images."""
    return _classical("ICA I", ICA(architecture=1), "linear", fields)


def ica2(**fields: Any) -> FaceKernel:
    """Returns ICA with independent coefficients."""
    return _classical("ICA II", ICA(architecture=2), "linear", fields)


def kpca(**fields: Any) -> FaceKernel:
    """Returns PCA on a Gaussian kernel."""
    return _classical("KPCA", PCA(), "gaussian", fields)


def gda(**fields: Any) -> FaceKernel:
    """Returns GDA on a Gaussian kernel, with no batches."""
    return _classical("GDA", GDA(), "gaussian", fields)


def ckfd(**fields: Any) -> FaceKernel:
    """Returns the complete kernel Fisher discriminant on a Gaussian kernel."""
    return _classical("CKFD", CKFD(), "gaussian", fields)


def kernel_fusion(bands: Sequence[int] = (0, 1), **fields: Any) -> FaceKernel:
    """Returns the default with each of its maps once for each band, on windows of its own."""
    if not bands or min(bands) < 0:
        raise ValueError(f"bands must be one or more numbers counted from 0, got {bands}")
    parts = tuple(
        dataclasses.replace(part, map=Band(part.map, band))
        for band in bands
        for part in default().parts
    )
    return default(**{"name": "kernel_fusion", "parts": parts} | fields)


def with_arrays(recipe: Recipe, names: Sequence[str]) -> Recipe:
    """Returns the recipe with one more kernel for each of the user's arrays that it lacks."""
    if isinstance(recipe, type) or not isinstance(recipe, Recipe):
        raise ValueError(f"recipe must be a recipe, such as fkjax.recipes.mrfk(), not {recipe!r}")
    if not names:
        return recipe
    if not isinstance(recipe, FaceKernel):
        raise ValueError(f"the recipe {recipe.name!r} cannot use {names[0]}; the default can")
    known = {part.map for part in recipe.parts}
    # Until the training images say otherwise, an array counts as much as all the other parts.
    weight = sum(p.whole + p.weight * (p.features or len(p.corners)) for p in recipe.parts)
    added = tuple(
        Part(Given(name), whole=weight, bandwidth=0.5) for name in names if Given(name) not in known
    )
    if not added:
        return recipe
    return dataclasses.replace(recipe, parts=recipe.parts + added, learn_weights=True)


NAMED: dict[str, Callable[[], Recipe]] = {
    "default": default,
    "single_resolution": single_resolution,
    "mrfk": mrfk,
    "hmrfk": hmrfk,
    "whole_face": whole_face,
    "personal": personal,
    "pca": pca,
    "lda": lda,
    "ica1": ica1,
    "ica2": ica2,
    "kpca": kpca,
    "gda": gda,
    "ckfd": ckfd,
    "feature_kernels": feature_kernels,
    **SINGLE_SENSOR,
    **{f"band_{band}": functools.partial(one_band, band) for band in (0, 1)},
    "wavelet_fusion": wavelet_fusion,
    "decision_fusion": decision_fusion,
    "kernel_fusion": kernel_fusion,
}
