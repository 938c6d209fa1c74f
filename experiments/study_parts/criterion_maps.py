"""Maps of the criteria over the face, for each level and window size, and their peaks."""

import numpy as np
from absl import flags
from matplotlib.figure import Figure

import fkjax
from experiments.study_parts import window_grid
from experiments.study_parts.window_grid import Setting
from experiments.support.results import Results, Row
from experiments.support.trial import Trial
from fkjax import plots
from fkjax.io import limits
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.kernels.face_kernel import mean_distances
from fkjax.kernels.regions import sliding_regions
from fkjax.parallel import map_threads, one_blas_thread
from fkjax.recognition import batches
from fkjax.recognition.features import compute_map
from fkjax.recognition.maps import Intensity


def _stride(criterion: str, setting: Setting, values: flags.FlagValues) -> int:
    """The kernel criterion is cheap enough for every window."""
    return 1 if criterion == "kernel" else setting.stride(values.candidates)


def _centres(setting: Setting, stride: int) -> np.ndarray:
    """Returns each window's centre [windows, 2], in fractions of the image."""
    image = window_grid.image_size(setting.level)
    return (sliding_regions(image, setting.window, stride) + np.divide(setting.window, 2)) / image


def measure(trial: Trial, values: flags.FlagValues) -> list[Row]:
    """Keeps each map of the training images, and returns its peak and where that lies."""
    gallery = trial.gallery(DEFAULT_SIZE)
    rows = batches.sample(gallery.labels, values.sample)
    labels, faces = gallery.labels[rows], gallery.faces.take(rows)
    levels = {level: compute_map(Intensity(level), faces) for level in values.levels}

    def compute(job: tuple[str, Setting]) -> Row:
        criterion, setting = job
        maps, stride = levels[setting.level], _stride(criterion, setting, values)
        centres = _centres(setting, stride)
        if criterion != "kernel":
            needed = 4 * len(centres) * len(maps) ** 2
            limits.check_memory(needed, "Lower --sample or --candidates.")
        distance = np.asarray(mean_distances(maps, window=setting.window)).mean()
        sigma = np.sqrt(values.bandwidth * distance / 2)
        if not sigma:
            raise ValueError("The training images are all alike, so no criterion can be mapped.")
        rule = window_grid.CRITERIA[criterion]
        found = np.asarray(
            fkjax.criterion_map(maps, labels, setting.window, sigma, criterion=rule, stride=stride)
        )
        trial.kept[f"{criterion} {setting.title}"] = found
        down, across = centres[found.argmax()].round(3).tolist()
        peak = {"peak": float(found.max()), "peak_down": down, "peak_across": across}
        return {"criterion": criterion, **setting.columns, "stride": stride, **peak}

    jobs = [(criterion, s) for criterion in values.criteria for s in window_grid.grid(values)]
    with one_blas_thread():
        return map_threads(compute, jobs)


def _maps(results: Results, criterion: str, values: flags.FlagValues) -> Figure:
    """The mean map of all repeats. Each window colours the cell at its centre."""
    figure, axes = plots.panels(len(values.levels), len(values.sizes), size=(2.1, 2.1))
    for panel, setting in zip(axes.flat, window_grid.grid(values), strict=True):
        mean = np.mean([kept[f"{criterion} {setting.title}"] for kept in results.kept], 0)
        stride = _stride(criterion, setting, values)
        centres = _centres(setting, stride) * DEFAULT_SIZE
        half = stride * DEFAULT_SIZE[0] / window_grid.image_size(setting.level)[0] / 2
        (top, left), (bottom, right) = centres[0] - half, centres[-1] + half
        plots.draw_face(panel, results.kept[0]["face"])
        drawn = panel.imshow(mean, cmap="turbo", alpha=0.6, extent=(left, right, bottom, top))
        panel.set(xlim=(0, DEFAULT_SIZE[1]), ylim=(DEFAULT_SIZE[0], 0))
        panel.set_title(setting.title, fontsize="small")
        figure.colorbar(drawn, shrink=0.8).ax.tick_params(labelsize="x-small")
    figure.suptitle(f"The {criterion} criterion")
    return figure


def draw(results: Results, values: flags.FlagValues) -> dict[str, Figure]:
    """Returns each criterion's maps, and the peaks against the window's area (Figure 4.2)."""
    peaks, axes = plots.panels(1, len(values.criteria))
    for panel, criterion in zip(axes.flat, values.criteria, strict=True):
        for level, own in results.where(criterion=criterion).groups("image"):
            own.curve(panel, "share_of_area", "peak", level["image"])
        panel.set_title(f"The {criterion} criterion")
        panel.legend(frameon=False)
    maps = {f"{criterion}_maps": _maps(results, criterion, values) for criterion in values.criteria}
    return {**maps, "peaks": peaks}
