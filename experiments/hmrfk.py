"""Hybrid face kernels, windows plus the whole face: error against their number (Figure 5.6)."""

import functools
import sys

from absl import flags

from experiments import runner
from experiments.study_parts import face_kernels
from experiments.study_parts.face_kernels import Curve
from experiments.support import list_flags
from fkjax import recipes


def define(values: flags.FlagValues) -> None:
    """Defines the study's own flags."""
    text = "The windows' combinations of the levels 1 (22x18), 2 (44x36) and 3 (88x72)."
    choices = ("1", "2", "3", "12", "13", "23", "123")
    list_flags.define_names(values, "levels", "12", text, choices=choices)
    list_flags.define_numbers(values, "whole", "2", "Levels of the whole face.", low=1, high=3)


def curves(values: flags.FlagValues) -> list[Curve]:
    """Returns a curve for each combination of levels, each whole face and each configuration."""
    return [
        Curve(
            f"HMRFK-{levels}h{whole}",
            levels,
            config,
            str(whole),
            functools.partial(recipes.hmrfk, face_kernels.numbers(levels), whole, config=config),
        )
        for whole in values.whole
        for levels in values.levels
        for config in values.configs
    ]


STUDY = face_kernels.study("hmrfk", __doc__, define, curves)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
