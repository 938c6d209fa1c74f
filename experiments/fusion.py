"""Two sensors alone and fused, as the second one moves out of register after enrolment.

Give real pairs with --data and --bands=visible,thermal, or as an .npz of [N, H, W, 2]. Grey data,
the built-in sample included, gets a second band that is derived from the first: that shows what
misregistration does, but not what a second sensor adds.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from absl import flags

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import spoiling
from experiments.support import list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import plots, recipes
from fkjax.images import degrade
from fkjax.modular.recipes import FEATURES
from fkjax.recognition.recipe import Recipe

SYSTEMS: dict[str, Callable[[str], Recipe]] = {
    "band_0": lambda features: recipes.one_band(0, features),
    "band_1": lambda features: recipes.one_band(1, features),
    "wavelet_fusion": recipes.wavelet_fusion,
    "decision_fusion": recipes.decision_fusion,
    "kernel_band_0": lambda features: recipes.kernel_fusion(bands=(0,)),
    "kernel_fusion": lambda features: recipes.kernel_fusion(),
}
_DERIVED = "The second band is derived from the first (blurred, darkened, noised): it is no sensor."
_NOTES = (
    "Rank-1 error (%) as the probes' second band moves right, in pixels of an 88x72 image.",
    "Wavelet and decision fusion are reconstructions, on the neighbourhood modules of band_0 and",
    "band_1. Kernel fusion is the default recipe on both bands; kernel_band_0 is it on the first.",
)


def define(values: flags.FlagValues) -> None:
    """Defines the study's flags."""
    spoiling.define(values)
    list_flags.define_names(values, "recipes", "all", "What to fit.", choices=[*SYSTEMS])
    list_flags.define_numbers(values, "shifts", "0,1,2,4", "In pixels of 88x72.", low=0, high=36)
    flags.DEFINE_enum("features", "phase", [*FEATURES], "What modules see.", flag_values=values)


def check(source: Source, values: flags.FlagValues) -> None:
    """Refuses data whose bands are not two sensors' or one."""
    if (bands := np.atleast_3d(source.data.images[0]).shape[2]) > 2:
        raise ValueError(
            f"--data has {bands} bands, and this study needs two, or one to derive a second from. "
            "Name two with --bands, and leave out --colour."
        )


def derive_band(images: np.ndarray, seed: int) -> np.ndarray:
    """Returns a softer, darker and noisier view of grey images, to stand in for a second sensor."""
    return degrade.noise(degrade.blur(images, sigma=1.5) ** 2 / 255, sigma=3, seed=seed)


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields each system's error at each shift."""
    first, *others = np.moveaxis(spoiling.clean(trial), 3, 0)
    second = others[0] if others else derive_band(first, trial.seed)
    training = np.stack([first[trial.train], second[trial.train]], 3)
    probes = [
        np.stack([first[trial.test], degrade.shift(second[trial.test], right=shift)], 3)
        for shift in values.shifts
    ]
    trial.kept["examples"] = np.moveaxis(training[0], 2, 0)
    settings = [SYSTEMS[name](values.features) for name in values.recipes]
    found = spoiling.errors(trial, settings, training, probes)
    for name, errors in zip(values.recipes, found, strict=True):
        for shift, error in zip(values.shifts, errors, strict=True):
            yield {
                "recipe": name,
                "second_band": "measured" if others else "derived",
                "shift_in_pixels": shift,
                "error_percent": error,
            }


def report(results: Results, values: flags.FlagValues) -> Report:
    """Draws the errors against the shift and an example of each band."""
    (source,) = results.values("second_band")
    derived = source == "derived"
    figure, axes = plots.panels(size=(6.4, 3.6))
    for setting, group in results.groups("recipe"):
        name = setting["recipe"]
        style = "--" if "band" in name else "-"
        group.curve(axes[0, 0], "shift_in_pixels", "error_percent", name, linestyle=style)
    title = "Second band derived from the first, not a sensor's" if derived else "Two sensors"
    axes[0, 0].set(title=title, xticks=values.shifts, ylim=(0, None))
    figure.legend(loc="outside right center", frameon=False)
    bands = spoiling.draw_examples(results, ["band 0", f"band 1\n({source})"])
    table = spoiling.cross_table(results, "shift_in_pixels", "{} px")
    return Report({"errors": figure, "bands": bands}, table, [*_NOTES, *[_DERIVED] * derived])


STUDY = Study("fusion", __doc__, define, measure, report, check)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
