import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mlxtend.feature_selection import SequentialFeatureSelector
from sklearn.dummy import DummyClassifier

from fkjax.selection import floating
from fkjax.selection.floating import modsffs
from tests import reference

CANDIDATES, SIZE = 12, 5


def nearness(total):
    return -jnp.sum((total - 1) ** 2)


def merit_of(summaries, fixed=0.0):
    return lambda subset: -np.sum((summaries[list(subset)].sum(0) + fixed - 1) ** 2)


def problem(seed):
    return np.random.default_rng(seed).normal(0.2, 0.6, (CANDIDATES, 4))


def search(summaries, pool=None, fixed=None, **options):
    """All searches have the same shapes, and so compile once."""
    pool = np.arange(len(summaries)) if pool is None else pool
    padded = np.zeros((CANDIDATES, 4))
    padded[: len(summaries)] = summaries
    allowed, fixed = np.isin(range(CANDIDATES), pool), np.zeros(4) if fixed is None else fixed
    result = modsffs(nearness, padded, size=SIZE, pool=allowed, fixed=fixed, **options)
    return jax.device_get(result)


def subsets(selection):
    return [tuple(row[row >= 0].tolist()) for row in np.asarray(selection.subsets)]


def moves(selection):
    made = zip(selection.moves.change.tolist(), selection.moves.candidate.tolist(), strict=True)
    return [move for move in made if move[0]]


def test_makes_the_moves_of_algorithm_1_on_random_problems(rng):
    removals = 0
    for seed in range(200):
        summaries, fixed = problem(seed), rng.normal(0, 0.3, 4) * (seed % 2)
        pool = sorted(rng.choice(CANDIDATES, rng.integers(6, 13), replace=False).tolist())
        best, expected = reference.modsffs(merit_of(summaries, fixed), pool, SIZE)
        selection = search(summaries, pool, fixed)
        assert moves(selection) == expected
        assert subsets(selection) == [subset for subset, _ in best.values()]
        np.testing.assert_allclose(selection.scores, [m for _, m in best.values()], atol=1e-5)
        assert selection.converged
        removals += sum(change < 0 for change, _ in expected)
    assert removals > 100


# The first is best alone, but the next two add up to the target exactly.
TRAP = np.array([[0.625] * 4, [1, 1, 0, 0], [0, 0, 1, 1], [9, 9, 9, 9]])


def test_backtracking_finds_the_pair_that_forward_search_misses():
    floated, forward = search(TRAP), search(TRAP, search="forward")
    assert moves(floated)[:4] == [(1, 0), (1, 1), (1, 2), (-1, 0)]
    assert subsets(floated)[:2] == [(0,), (1, 2)]
    assert subsets(forward)[:2] == [(0,), (0, 1)]
    assert floated.scores[1] == 0 > forward.scores[1]
    for size in range(1, 5):
        exhaustive = max(itertools.combinations(range(4), size), key=merit_of(TRAP))
        assert subsets(floated)[size - 1] == exhaustive


def test_backtracks_as_mlxtend_does():
    def scoring(estimator, columns, labels):
        return merit_of(TRAP)(columns[0])

    peer = SequentialFeatureSelector(DummyClassifier(), 4, floating=True, scoring=scoring, cv=0)
    peer.fit(np.tile(np.arange(4), (2, 1)), [0, 1])
    assert subsets(search(TRAP))[:4] == [peer.subsets_[n]["feature_idx"] for n in range(1, 5)]


def test_a_removal_must_beat_the_record_by_the_tolerance():
    assert (-1, 0) in moves(search(TRAP, tolerance=0.99))
    assert (-1, 0) not in moves(search(TRAP, tolerance=1.01))


def test_never_beats_exhaustive_search_and_reaches_it_more_often_than_forward_search():
    reached = {"floating": 0, "forward": 0}
    for seed in range(30):
        merit = merit_of(problem(seed))
        best = [max(map(merit, itertools.combinations(range(CANDIDATES), n))) for n in (1, 2, 3)]
        for kind in reached:
            gaps = best - search(problem(seed), search=kind).scores[:3]
            assert gaps.min() > -1e-5 and gaps[0] < 1e-5
            reached[kind] += np.sum(gaps < 1e-5)
    assert reached["floating"] > reached["forward"]


def test_forward_search_adds_the_best_and_individual_search_ranks_each_alone():
    summaries = problem(0)
    merit, chosen = merit_of(summaries), ()
    ranking = sorted(range(CANDIDATES), key=lambda r: -merit([r]))
    forward, individual = (search(summaries, search=kind) for kind in ("forward", "individual"))
    for size in range(SIZE):
        chosen = max(((*chosen, r) for r in range(CANDIDATES) if r not in chosen), key=merit)
        assert subsets(forward)[size] == tuple(sorted(chosen))
        assert subsets(individual)[size] == tuple(sorted(ranking[: size + 1]))
        assert individual.scores[size] == pytest.approx(merit(ranking[: size + 1]), abs=1e-5)


def test_ties_go_to_the_lowest_index():
    assert moves(search(np.full((CANDIDATES, 4), 0.125))) == [(1, r) for r in range(SIZE)]


def test_scores_that_are_not_finite_lose():
    summaries = problem(1)
    summaries[[0, 5, CANDIDATES - 1]] = [[np.nan], [np.inf], [np.nan]]
    best, _ = reference.modsffs(merit_of(summaries), [1, 2, 3, 4, 6, 7, 8, 9, 10], SIZE)
    assert subsets(search(summaries)) == [subset for subset, _ in best.values()]
    assert subsets(modsffs(jnp.sum, np.array([[1], [np.inf], [2]]), size=1)) == [(2,)]


@pytest.mark.parametrize("pool", [[], [3], [3, 11]])
def test_a_small_pool_leaves_the_larger_sizes_empty(pool):
    selection = search(problem(0), pool)
    assert [len(subset) for subset in subsets(selection)][len(pool) :] == [0] * (SIZE - len(pool))
    assert set(itertools.chain(*subsets(selection))) == set(pool)
    assert np.isneginf(selection.scores[len(pool) :]).all() and selection.converged


def test_the_cap_on_steps_ends_the_search_and_says_so():
    selection = search(TRAP, max_steps=3)
    assert not selection.converged
    assert subsets(selection) == [(0,), (0, 1), (0, 1, 2), (), ()]


def test_init_and_step_make_the_drivers_moves_in_any_chunks(monkeypatch):
    monkeypatch.setattr(floating, "_CHUNK", 5 * 4)
    summaries = jnp.asarray(problem(3))
    step = jax.jit(lambda state: floating.step(state, nearness, summaries))
    state, made = floating.init(SIZE), []
    for _ in range(30):
        state, move = step(state)
        made += [(int(move.change), int(move.candidate))] if move.change else []
    assert made == moves(search(summaries))
    np.testing.assert_array_equal(state.subsets[1:], search(summaries).subsets)


def test_searches_of_different_lengths_run_under_one_vmap():
    problems = np.stack([problem(seed) for seed in range(8)])
    together = jax.vmap(functools.partial(modsffs, nearness, size=SIZE))(problems)
    alone = [search(summaries) for summaries in problems]
    assert len({len(moves(selection)) for selection in alone}) > 1
    np.testing.assert_array_equal(together.subsets, [selection.subsets for selection in alone])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "size must be at least 1"),
        ({"size": 2, "search": "backward"}, "search must be one of"),
        ({"size": 2, "max_steps": 0}, "max_steps must be at least 1"),
        ({"size": 2, "pool": np.arange(CANDIDATES)}, "pool must be bool"),
        ({"size": 2, "pool": np.ones(3, bool)}, "pool must be bool"),
    ],
)
def test_refuses_impossible_settings(options, message):
    with pytest.raises(ValueError, match=message):
        modsffs(nearness, problem(0), **options)
