"""From a map to its best windows, for one batch of people or for many at once."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Bool, Real

from fkjax.kernels.regions import Size
from fkjax.parallel import one_at_a_time
from fkjax.selection.criteria import Criterion, KernelCriterion, window_summaries
from fkjax.selection.floating import Selection, modsffs
from fkjax.shapes import Kernel, Labels, Scalar


@functools.partial(
    jax.jit, static_argnames=("classes", "window", "size", "criterion", "stride", "search")
)
def select_windows(
    maps: Real[ArrayLike, "images height width *channels"],
    labels: Labels,
    gammas: Real[ArrayLike, "rows columns"] | Scalar,
    *,
    classes: int,
    window: Size,
    size: int,
    criterion: Criterion | None = None,
    stride: int = 1,
    search: str = "floating",
    pool: Bool[ArrayLike, "windows"] | Bool[ArrayLike, ""] = True,
    fixed: Kernel | None = None,
) -> Selection:
    """Returns the best subsets of 1 to `size` windows, as indices into `sliding_regions`.

    The result is a constant to `grad`, scores included. `window_summaries` is differentiable.

    Args:
        gammas: a window's kernel is exp(-gamma d2).
        classes: the number of classes.
        window: rows and columns.
        size: the largest subset.
        criterion: the kernel criterion if None.
        stride: the step between windows.
        search: "floating", "forward" or "individual".
        pool: the windows that may be chosen.
        fixed: a kernel that is added to every subset's (section 6.1.2).
    """
    maps, gammas, fixed = jax.lax.stop_gradient((maps, gammas, fixed))
    labels, rule = jnp.asarray(labels), criterion or KernelCriterion()
    summarise = functools.partial(
        window_summaries, criterion=rule, classes=classes, window=window, stride=stride
    )
    summaries = one_at_a_time(summarise)(maps, labels, gammas)  # One batch's tile fits the cache.
    return modsffs(
        lambda summary: rule.score(summary, labels, classes),
        summaries,
        size=size,
        pool=pool,
        fixed=0.0 if fixed is None else rule.summarise(jnp.asarray(fixed), labels, classes),
        search=search,
    )
