"""Multiresolution face kernels: error against the number of windows (Figures 5.4 and 5.5)."""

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
    text = "Combinations of the pyramid levels 1 (22x18), 2 (44x36) and 3 (88x72)."
    list_flags.define_names(values, "levels", "all", text, choices=("12", "13", "23", "123"))


def curves(values: flags.FlagValues) -> list[Curve]:
    """Returns a curve for each combination of levels and each configuration."""
    return [
        Curve(
            f"MRFK-{levels}",
            levels,
            config,
            levels,
            functools.partial(recipes.mrfk, face_kernels.numbers(levels), config=config),
        )
        for levels in values.levels
        for config in values.configs
    ]


STUDY = face_kernels.study("mrfk", __doc__, define, curves)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
