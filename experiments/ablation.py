"""The default recipe with one ingredient changed at a time: what each gains, and what it costs."""

import dataclasses
import functools
import math
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from absl import flags

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import timing
from experiments.support import list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import recipes
from fkjax.recognition.copies import Jitter
from fkjax.recognition.discriminants import GDA, KDA
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import compute_map
from fkjax.recognition.metric import Metric
from fkjax.recognition.parts import Part
from fkjax.selection.criteria import CentredAlignment

Variant = Callable[[Faces], FaceKernel]
# Every variant compiles anew, so a run with no flags takes only the main ingredients.
_MAIN = "even_windows,no_windows,fixed_weights,no_registration,no_jitter"


def even_windows(part: Part, shape: tuple[int, ...]) -> Part:
    """Returns the part with as many windows, spread over a map of `shape` without a search."""
    if not part.features or not part.window:
        return part
    count = part.features
    columns = max(c for c in range(1, math.isqrt(count) + 1) if count % c == 0)
    tops, lefts = (
        np.rint(np.linspace(0, room, number) if number > 1 else [room / 2]).astype(int)
        for room, number in zip(
            np.subtract(shape, part.window), (count // columns, columns), strict=True
        )
    )
    corners = tuple((top, left) for top in tops for left in lefts)
    return dataclasses.replace(part, features=0, depth=0, corners=corners)


def variants(recipe: FaceKernel) -> dict[str, Variant]:
    """Returns the recipe and each change of it, as functions of a face, for the maps' sizes."""
    parts, jitter, replace = recipe.parts, recipe.jitter, dataclasses.replace
    changes: dict[str, dict[str, Any]] = {}
    for name in dict.fromkeys(part.map.name for part in parts):
        others = [part for part in parts if part.map.name != name]
        changes["no_" + re.sub(r"\W+", "_", name.lower())] = {"parts": others}
    bare = [replace(p, features=0, depth=0, whole=p.whole or p.features * p.weight) for p in parts]
    changes |= {
        "no_windows": {"parts": bare},
        "no_whole_maps": {"parts": [replace(p, whole=0.0) if p.window else p for p in parts]},
        "no_registration": {"registration": 0},
        "no_warp": {"warp": 0},
        "no_smear": {"smears": ()},
        "no_whitening": {"parts": [replace(p, channels=0) for p in parts]},
        "no_jitter": {"jitter": Jitter()},
    }
    for field in dataclasses.fields(jitter):
        changes[f"no_{field.name}"] = {"jitter": replace(jitter, **{field.name: field.default})}
    weights = "fixed_weights" if recipe.learn_weights else "learned_weights"
    changes |= {
        weights: {"learn_weights": not recipe.learn_weights},
        "centred_alignment": {"criterion": CentredAlignment()},
        "forward_search": {"search": "forward"},
        "individual_search": {"search": "individual"},
        "rank_256": {"discriminant": Metric(rank=256)},
        "rank_2048": {"discriminant": Metric(rank=2048)},
        "kda": {"discriminant": KDA()},
        "gda": {"discriminant": GDA()},
    }
    changed = {name: replace(recipe, **fields) for name, fields in changes.items()}

    def constant(result: FaceKernel, face: Faces) -> FaceKernel:
        return result

    def unsearched(face: Faces) -> FaceKernel:
        def shape(part: Part) -> tuple[int, int]:
            height, width = compute_map(part.map, face).shape[1:3]
            return height, (width + 1) // 2 if recipe.extraction.folded else width

        return replace(recipe, parts=tuple(even_windows(part, shape(part)) for part in parts))

    return {
        "default": functools.partial(constant, recipe),
        "even_windows": unsearched,
        **{name: functools.partial(constant, r) for name, r in changed.items() if r != recipe},
    }


def _offered(arrays: tuple[str, ...]) -> dict[str, Variant]:
    recipe = recipes.with_arrays(recipes.default(), arrays)
    assert isinstance(recipe, FaceKernel)
    return variants(recipe)


def define(values: flags.FlagValues) -> None:
    """Defines the study's flags."""
    choices = list(_offered(()) | _offered(("embeddings",)))
    list_flags.define_names(values, "variants", _MAIN, "What to measure.", choices=choices)
    values.set_default("repeats", 2)


def check(source: Source, values: flags.FlagValues) -> None:
    """Puts the default first, and drops variants that exist only with or without --embeddings."""
    offered = _offered(tuple(source.arrays))
    usable = [name for name in values.variants if name in offered]
    if not usable:
        when = "without" if source.arrays else "with"
        raise ValueError(f"--variants={values.variants[0]} is a variant only {when} --embeddings.")
    values["variants"].value = tuple(dict.fromkeys(["default", *usable]))


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields each variant's error, and its seconds for fitting and predicting."""
    offered = _offered(tuple(trial.source.arrays))
    face = trial.source.faces(recipes.default().size).take(slice(1))
    for name in values.variants:
        yield {"variant": name, **timing.timed_error(trial, offered[name](face))}


def report(results: Results, values: flags.FlagValues) -> Report:
    """Draws the errors and the times, and tabulates each change from the default's error."""
    figure, table = timing.compare(results, "variant")
    default = table[0]["error_percent"]
    figure.axes[0].axvline(default, color="black", linewidth=0.8, linestyle=":")
    table = [row | {"change": row["error_percent"] - default} for row in table]
    return Report({"errors": figure}, table, [timing.NOTE])


STUDY = Study("ablation", __doc__, define, measure, report, check)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
