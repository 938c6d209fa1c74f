import jax
import numpy as np
import pytest

from fkjax.recognition import batches


def test_the_thesiss_269_people_make_ten_batches():
    assert sorted(np.bincount(batches.arbitrary(269, 27))) == [26] + [27] * 9


def test_batches_are_even_and_nobody_is_alone():
    for classes in range(2, 60):
        for size in (None, 2, 3, 7, 27):
            sizes = np.bincount(batches.arbitrary(classes, size))
            assert sizes.min() >= 2 and np.ptp(sizes) <= 1


def test_clustering_finds_groups_of_like_people(rng):
    groups = rng.permutation(np.arange(20) % 4)
    centres = np.array([[0, 0], [0, 10], [50, 0], [50, 10]])
    assignment = batches.clustered(centres[groups] + rng.normal(size=(20, 2)), 5)
    np.testing.assert_array_equal(assignment[:, None] == assignment, groups[:, None] == groups)


def test_any_change_of_people_leaves_nobody_alone_in_a_batch(rng):
    for _ in range(500):
        before = batches.arbitrary(rng.integers(2, 30), rng.integers(2, 8))
        stay = np.sort(rng.permutation(len(before))[: rng.integers(2, len(before) + 1)])
        classes = rng.permutation(np.r_[stay, [-1] * rng.integers(3)]).astype(int)
        assignment, kept = batches.reassign(before, classes)
        assert np.bincount(assignment, minlength=len(kept)).min() >= 2
        settled = (classes >= 0) & np.isin(before[classes], kept)
        np.testing.assert_array_equal(kept[assignment[settled]], before[classes[settled]])


def test_splitting_gives_each_image_to_its_persons_batch_once(rng):
    for _ in range(50):
        labels = rng.permutation(np.r_[0:11, rng.integers(0, 11, 20)])
        assignment = rng.permutation(batches.arbitrary(11, 4))
        split = batches.split(labels, assignment, 3)
        assert split.classes == 4
        for number, (images, local) in enumerate(zip(split.images, split.labels, strict=True)):
            real, people = local >= 0, np.flatnonzero(assignment == number)
            assert sorted(images[real]) == list(np.flatnonzero(assignment[labels] == number))
            np.testing.assert_array_equal(people[local[real]], labels[images[real]])
            assert len(set(local[: len(people)])) == len(people)


@pytest.mark.parametrize("most", [None, 7])
def test_a_traced_assignment_splits_alike_but_for_more_padding(rng, most):
    labels = rng.permutation(np.r_[0:11, rng.integers(0, 11, 20)])
    traced = jax.jit(lambda assignment: batches.split(labels, assignment, 3, most)[:2])
    for _ in range(20):
        assignment = rng.permutation(batches.arbitrary(11, 4))
        expected, (images, local) = batches.split(labels, assignment, 3, most), traced(assignment)
        length = expected.images.shape[1]
        np.testing.assert_array_equal(np.asarray(images)[:, :length], expected.images)
        np.testing.assert_array_equal(np.asarray(local)[:, :length], expected.labels)
        assert (np.asarray(local)[:, length:] == -1).all()


def test_joining_gives_each_class_its_own_batchs_column():
    scores = np.array([[[10, 11, 12]], [[20, 21, -1]]])
    joined = batches.join(scores, np.array([1, 0, 0, 1, 0]))
    assert joined.tolist() == [[20, 10, 11, 21, 12]]


@pytest.mark.parametrize(
    "counts", [[5] * 40, [1] * 50 + [2] * 3, [100, 1, 1, 1], [100, 100], [1] * 30], ids=str
)
@pytest.mark.parametrize("most", [4, 12])
def test_a_sample_holds_two_people_and_a_pair_of_one_if_it_can(rng, counts, most):
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    (images,), (local,), classes = batches.split(labels, np.zeros(len(counts), int), 1, most)
    assert len(set(images)) == most and classes >= 2
    assert np.bincount(local).max() >= min(2, max(counts))
