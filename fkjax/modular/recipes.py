"""The modular thesis's systems, and the face-kernel thesis's hand-placed feature kernels.

`features` is "intensity", "phase" (phase congruency) or "contrast" (local contrast, which is not in
the thesis). Further keywords set fields of `ModularPCA` or `ModuleVote`.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from fkjax.modular.maps import LocalContrast, Pixels
from fkjax.modular.modules import Blocks, Neighbourhoods
from fkjax.modular.recognisers import ModularPCA, ModuleVote
from fkjax.recognition.maps import Band, Fused, Intensity, Map, PhaseCongruency

FEATURES: dict[str, Map] = {
    "intensity": Pixels(),
    "phase": PhaseCongruency(pool=1),
    "contrast": LocalContrast(),
}
# The top and left of seven 16x20 windows on the 44x36 level, placed as section 3.3 describes.
FEATURE_WINDOWS = {
    "left eye": (6, 0),
    "mid eyes": (6, 8),
    "right eye": (6, 16),
    "nose": (16, 8),
    "left mouth": (26, 0),
    "mid mouth": (26, 8),
    "right mouth": (26, 16),
}


def _map(features: str) -> Map:
    if features not in FEATURES:
        raise ValueError(f"features must be one of {', '.join(FEATURES)}, not {features!r}")
    return FEATURES[features]


def _name(system: str, features: str) -> str:
    return system if features == "intensity" else f"{system}_{features}"


def modular_pca(features: str = "intensity", **fields: Any) -> ModularPCA:
    """Sixteen equal blocks, one pooled basis, and the least mean L1 distance."""
    recipe = ModularPCA(_name("modular_pca", features), _map(features), Blocks((16, 16)), 20)
    return dataclasses.replace(recipe, **fields)


def equal_modules(features: str = "intensity", **fields: Any) -> ModuleVote:
    """64 equal blocks, each with a PCA and a vote among three neighbours."""
    recipe = ModuleVote(_name("equal_modules", features), (_map(features),), neighbours=3)
    return dataclasses.replace(recipe, **fields)


def adaptive_modules(features: str = "intensity", **fields: Any) -> ModuleVote:
    """`equal_modules`, weighted by optical flow and by leave-one-out rank (a reconstruction)."""
    recipe = equal_modules(features, name=_name("adaptive_modules", features), flow=Pixels())
    return dataclasses.replace(recipe, **fields)


def neighbourhood_pca(features: str = "intensity", **fields: Any) -> ModuleVote:
    """1,920 pairs of neighbouring cells, each with a PCA and one vote (a reconstruction)."""
    recipe = ModuleVote(_name("neighbourhood_pca", features), (_map(features),), Neighbourhoods())
    return dataclasses.replace(recipe, **fields)


def neighbourhood_kpca(features: str = "intensity", **fields: Any) -> ModuleVote:
    """`neighbourhood_pca` with kernel PCA on a Gaussian kernel (a reconstruction)."""
    name = _name("neighbourhood_kpca", features)
    recipe = neighbourhood_pca(features, name=name, method="kpca", components=32, bandwidth=2.0)
    return dataclasses.replace(recipe, **fields)


def _on_bands(system: str, maps: tuple[Map, ...], fields: dict[str, Any]) -> ModuleVote:
    return dataclasses.replace(neighbourhood_kpca(name=system, maps=maps), **fields)


def one_band(band: int, features: str = "phase", **fields: Any) -> ModuleVote:
    """`neighbourhood_kpca` on one band, counted from 0."""
    if band < 0:
        raise ValueError(f"band is counted from 0, so it cannot be {band}")
    return _on_bands(f"band_{band}", (Band(_map(features), band),), fields)


def wavelet_fusion(features: str = "phase", **fields: Any) -> ModuleVote:
    """`neighbourhood_kpca` on the Haar fusion of the first two bands (a reconstruction)."""
    return _on_bands("wavelet_fusion", (Fused(_map(features)),), fields)


def decision_fusion(features: str = "phase", **fields: Any) -> ModuleVote:
    """`neighbourhood_kpca` on each of two bands, with their votes added (a reconstruction)."""
    return _on_bands("decision_fusion", tuple(Band(_map(features), b) for b in (0, 1)), fields)


def feature_kernels(
    corners: Sequence[tuple[int, int]] = tuple(FEATURE_WINDOWS.values()),
    window: tuple[int, int] = (16, 20),
    level: int = 2,
    **fields: Any,
) -> ModuleVote:
    """One GDA subspace for each hand-placed window, and a majority vote (section 3.3).

    `corners` are each window's top and left on the pyramid's `level`.
    """
    if not len(corners):
        raise ValueError("corners is empty; give the top and left of at least one window")
    windows = Blocks((window[0], window[1]), tuple((top, left) for top, left in corners))
    recipe = ModuleVote("feature_kernels", (Intensity(level),), windows, "gda", size=(88, 72))
    return dataclasses.replace(dataclasses.replace(recipe, bandwidth=8.0), **fields)


_SYSTEMS = (modular_pca, equal_modules, adaptive_modules, neighbourhood_pca, neighbourhood_kpca)
SINGLE_SENSOR: dict[str, Callable[[], ModularPCA | ModuleVote]] = {
    _name(system.__name__, features): functools.partial(system, features)
    for features in FEATURES
    for system in _SYSTEMS
}
