"""ModSFFS (Algorithm 1): floating search that remembers the best subset of each size.

Candidates are `summaries`, and a subset's merit is `score` of their sum.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Real

from fkjax.numerics import as_float
from fkjax.shapes import Scalar

SEARCHES = ("floating", "forward", "individual")
_CHUNK = 2**26  # Numbers in the candidate sums that are scored at once.

Score = Callable[[Array], Array]


class State(NamedTuple):
    """Row k of `subsets` and `scores` is the best subset found of k members."""

    subsets: Int[Array, "size+1 size"]  # Padded with -1
    scores: Float[Array, "size+1"]  # Minus infinity for a size not reached
    row: Int[Array, ""]  # The search stands at subsets[row].
    newest: Int[Array, ""]  # The last candidate added, which may not be removed.


class Move(NamedTuple):
    """One step of the search."""

    change: Array  # 1 for an addition, -1 for a removal, 0 once nothing is left to do
    candidate: Array
    score: Array


class Selection(NamedTuple):
    """Row k of `subsets` and `scores` is the best subset found of k + 1 members."""

    subsets: Int[Array, "size size"]  # Padded with -1
    scores: Float[Array, "size"]  # Minus infinity where the pool ran out
    moves: Move  # [steps] each, padded with moves of no change
    converged: Bool[Array, ""]  # False if the cap on steps ended the search


def init(size: int, dtype: jnp.dtype | type = jnp.float32) -> State:
    """Returns the empty start of a search for up to `size` members."""
    if size < 1:
        raise ValueError(f"size must be at least 1, got {size}.")
    subsets = jnp.full((size + 1, size), -1, jnp.int32)
    return State(subsets, jnp.full(size + 1, -jnp.inf, dtype), jnp.int32(0), jnp.int32(-1))


def _best(scores: Array, allowed: Array) -> tuple[Array, Array]:
    """Ties go to the lowest index, and a score that is not finite loses."""
    chex.assert_equal_shape([scores, allowed])  # A score that is not one number would broadcast.
    scores = jnp.where(allowed & jnp.isfinite(scores), scores, -jnp.inf)
    return jnp.argmax(scores).astype(jnp.int32), scores.max()


def step(
    state: State,
    score: Score,
    summaries: Float[Array, "candidates *summary"],
    *,
    pool: Bool[ArrayLike, "candidates"] | Bool[ArrayLike, ""] = True,
    fixed: ArrayLike = 0.0,
    search: str = "floating",
    tolerance: Scalar = 1e-6,
) -> tuple[State, Move]:
    """Removes a member if that beats the record of the smaller size, or else adds the best one.

    Args:
        state: from `init` or the last step.
        score: maps a sum of summaries to a number.
        summaries: one for each candidate.
        pool: the candidates that may be chosen.
        fixed: a summary that is part of every sum (cumulative selection).
        search: "forward" never removes. "individual" adds in the order of each one's own score.
        tolerance: the relative margin by which a removal must beat the record.
    """
    if search not in SEARCHES:
        raise ValueError(f"search must be one of {', '.join(SEARCHES)}, got {search!r}.")
    pool = jnp.asarray(pool)
    if pool.dtype != bool or pool.shape not in ((), summaries.shape[:1]):
        raise ValueError(f"pool must be bool [{len(summaries)}], got {pool.dtype} {pool.shape}.")
    size, candidates = state.subsets.shape[1], jnp.arange(len(summaries), dtype=jnp.int32)
    subset = state.subsets[state.row]
    used = (subset >= 0).reshape(-1, *[1] * (summaries.ndim - 1))
    members = jnp.where(used, summaries[subset], 0)
    total = members.sum(0) + fixed

    def record(subset: Array, move: Move, newest: Array) -> tuple[State, Move]:
        count = state.row + move.change
        better = (move.change != 0) & (move.score > state.scores[count])
        # Sorted, so that a subset sums in one order however it was reached.
        subset = jnp.sort(subset.astype(jnp.uint32)).astype(jnp.int32)
        subsets = state.subsets.at[count].set(jnp.where(better, subset, state.subsets[count]))
        scores = state.scores.at[count].set(jnp.where(better, move.score, state.scores[count]))
        return State(subsets, scores, count, newest), move

    def add() -> tuple[State, Move]:
        base = fixed if search == "individual" else total
        chunk = max(1, min(len(summaries), _CHUNK // summaries[0].size))
        scores = jax.lax.map(lambda summary: score(summary + base), summaries, batch_size=chunk)
        free = pool & ~jnp.any(candidates[:, None] == subset[None, :], axis=1)
        best, merit = _best(scores, free & (state.row < size))
        change = (merit > -jnp.inf).astype(jnp.int32)
        if search == "individual":
            merit = score(total + summaries[best])
        move = Move(change, jnp.where(change > 0, best, -1), merit)
        return record(subset.at[state.row].set(best), move, move.candidate)

    if search != "floating":
        return add()
    # Sums of the other members: subtracting one from the total could cancel every digit.
    others = ~jnp.eye(size, dtype=bool).reshape(size, *used.shape)
    scores = jax.vmap(lambda kept: score(jnp.where(kept, members, 0).sum(0) + fixed))(others)
    worst, merit = _best(scores, (subset >= 0) & (subset != state.newest) & (state.row > 2))
    standing = state.scores[jnp.maximum(state.row - 1, 0)]

    def remove() -> tuple[State, Move]:
        move = Move(jnp.int32(-1), subset[worst], merit)
        return record(subset.at[worst].set(-1), move, state.newest)

    return jax.lax.cond(merit > standing + tolerance * jnp.abs(standing), remove, add)


@functools.partial(jax.jit, static_argnames=("score", "size", "search", "max_steps"))
def modsffs(
    score: Score,
    summaries: Real[ArrayLike, "candidates *summary"],
    *,
    size: int,
    pool: Bool[ArrayLike, "candidates"] | Bool[ArrayLike, ""] = True,
    fixed: ArrayLike = 0.0,
    search: str = "floating",
    tolerance: Scalar = 1e-6,
    max_steps: int | None = None,
) -> Selection:
    """Runs `step` until `size` members are chosen and none is worth removing.

    A step scores each candidate once. `max_steps` is 20 times `size` if None. The result is a
    constant to `grad`.
    """
    summaries, fixed, tolerance = jax.lax.stop_gradient((as_float(summaries), fixed, tolerance))
    steps = 20 * size if max_steps is None else max_steps
    if max_steps is not None and max_steps < 1:
        raise ValueError(f"max_steps must be at least 1, got {max_steps}.")

    def going(carry: tuple[Array, State, Move]) -> Array:
        taken, _, moves = carry
        return (taken < steps) & ((taken == 0) | (moves.change[taken - 1] != 0))

    def advance(carry: tuple[Array, State, Move]) -> tuple[Array, State, Move]:
        taken, state, moves = carry
        state, move = step(
            state, score, summaries, pool=pool, fixed=fixed, search=search, tolerance=tolerance
        )
        return taken + 1, state, jax.tree.map(lambda all, one: all.at[taken].set(one), moves, move)

    none = jnp.zeros(steps, jnp.int32)
    moves = Move(none, none - 1, jnp.full(steps, -jnp.inf, summaries.dtype))
    start = jnp.int32(0), init(size, summaries.dtype), moves
    taken, state, moves = jax.lax.while_loop(going, advance, start)
    return Selection(state.subsets[1:], state.scores[1:], moves, moves.change[taken - 1] == 0)
