"""Face kernels of one resolution: error against the number of windows (Figures 5.2 and 5.3)."""

import functools
import sys

from absl import flags

from experiments import runner
from experiments.study_parts import face_kernels, window_grid
from experiments.study_parts.face_kernels import Curve
from experiments.support import list_flags
from fkjax import data_flags, recipes


def define(values: flags.FlagValues) -> None:
    """Defines the study's own flags."""
    text = "Pyramid levels: 1 is 22x18, 2 is 44x36 and 3 is 88x72."
    list_flags.define_numbers(values, "levels", "1-3", text, low=1, high=3)
    flags.DEFINE_string(
        "window", None, "ROWSxCOLUMNS at every level, in place of --configs.", values
    )


def curves(values: flags.FlagValues) -> list[Curve]:
    """Returns a curve for each level and window size."""
    sizes: dict[int | str, dict] = {config: {"config": config} for config in values.configs}
    if values.window is not None:
        rows, columns = data_flags.rows_and_columns(values.window, "window")
        sizes = {f"{rows}x{columns}": {"window": (rows, columns)}}
        level = min(values.levels)
        height, width = window_grid.image_size(level)
        if rows > height or columns > width:
            raise ValueError(
                f"--window={rows}x{columns} is larger than the {height}x{width} images of level "
                f"{level}. Give a smaller window, or other --levels."
            )
    return [
        Curve(
            f"SRFK-{level}",
            str(level),
            name,
            str(level),
            functools.partial(recipes.single_resolution, level, **size),
        )
        for level in values.levels
        for name, size in sizes.items()
    ]


STUDY = face_kernels.study("single_resolution", __doc__, define, curves)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
