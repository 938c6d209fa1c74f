import numpy as np
import pytest

import fkjax
from fkjax.kernels.regions import sliding_regions
from fkjax.recognition import personal
from fkjax.recognition.faces import prepare
from fkjax.recognition.features import compute_map

RECIPE = fkjax.recipes.personal(
    size=(24, 20), window=(6, 6), features=2, stride=2, sample=12, bandwidth=2.0
)
PEOPLE = 9  # Not a whole number of chunks.


@pytest.fixture(scope="module")
def faces():
    """Everyone is one face with noise, and a mark of their own in the top or bottom half."""
    rng = np.random.default_rng(0)
    labels = np.tile(np.arange(PEOPLE + 1), 4)
    blocks = rng.normal(size=(6, 5)) + 0.05 * rng.normal(size=(len(labels), 6, 5))
    marks = 2 * rng.normal(size=(PEOPLE + 1, 2, 3))
    for block, label in zip(blocks, labels, strict=True):
        top = 3 if label % 2 else 1
        block[top : top + 2, 1:4] += marks[label]
    images = np.kron(blocks, np.ones((4, 4)))
    train = (np.arange(len(labels)) < 3 * (PEOPLE + 1)) & (labels < PEOPLE)
    return images, labels, train


@pytest.fixture(scope="module")
def model(faces):
    images, labels, train = faces
    return fkjax.fit(images[train], labels[train], recipe=RECIPE, false_accept_rate=0.4)


class Reference:
    """One person's problem in float64 NumPy."""

    def __init__(self, model, person):
        self.model, self.person = model, person
        maps = np.asarray(compute_map(RECIPE.map, model.gallery.faces), float)
        self.regions = sliding_regions(maps.shape[1:], RECIPE.window, RECIPE.stride)
        everywhere = sliding_regions(maps.shape[1:], RECIPE.window)
        apart = ~np.eye(len(maps), dtype=bool)
        mean = np.mean([self.distances(maps, maps, corner)[apart] for corner in everywhere])
        self.divisor = RECIPE.bandwidth * mean
        rows = personal.samples(model.gallery.labels, RECIPE.sample)[person]
        self.sample, self.own = maps[rows], model.gallery.labels[rows] == person

    @staticmethod
    def distances(x, y, corner):
        x, y = (a[:, corner[0] :, corner[1] :][:, :6, :6] for a in (x, y))
        return ((x[:, None] - y[None]) ** 2).sum((2, 3, 4))

    def kernel(self, x, corners):
        return sum(np.exp(-self.distances(x, self.sample, c) / self.divisor) for c in corners)

    def criterion(self, corners):
        kernel = self.kernel(self.sample, corners)
        sides = self.own, ~self.own
        return np.mean([kernel[s][:, s].mean() / kernel[s][:, ~s].mean() for s in sides])

    def terms(self, images):
        """Returns [windows, images]: summed over windows, the score plus one."""
        corners = np.asarray(self.model.fitted.terms.corners)[self.person]
        kernel = self.kernel(self.sample, corners)
        own, rest = kernel[self.own].mean(0), kernel[~self.own].mean(0)
        residuals = kernel - np.where(self.own[:, None], own, rest)
        ridge = RECIPE.ridge * kernel.var(0).sum() * np.eye(len(kernel))
        direction = np.linalg.solve(residuals.T @ residuals + ridge, own - rest)
        direction *= 2 / (direction @ (own - rest))
        x = np.asarray(compute_map(RECIPE.map, prepare(images, RECIPE.size, {})), float)
        others = self.sample[~self.own]
        return np.array(
            [(self.kernel(x, [c]) - self.kernel(others, [c]).mean(0)) @ direction for c in corners]
        )


def test_a_sample_holds_the_person_and_as_many_others_as_fit():
    labels = np.repeat(np.arange(20), 3)
    rows = personal.samples(labels, 10)
    for person, own in enumerate(labels[rows]):
        assert own[:3].tolist() == [person] * 3
        assert len(set(own[3:]) - {person}) == 7
    assert np.bincount(labels[rows].ravel()).tolist() == [10] * 20


def test_a_person_with_many_images_leaves_room_for_the_rest():
    labels = np.array([0] * 30 + [1, 2, 2, 3, 3, 3])
    own = labels[personal.samples(labels, 8)] == np.arange(4)[:, None]
    assert own.sum(1).tolist() == [4, 1, 2, 3]
    assert (labels[personal.samples(labels, 20)[0]] == 0).sum() == 14
    assert (np.sort(personal.samples(labels, 99)) == np.arange(36)).all()


@pytest.mark.parametrize("person", [0, 3, PEOPLE - 1])
def test_windows_and_scores_match_numpy(model, faces, person):
    reference, chosen = Reference(model, person), []
    for _ in range(RECIPE.features):  # With two windows, floating search is forward search.
        free = [corner for corner in reference.regions.tolist() if corner not in chosen]
        chosen.append(max(free, key=lambda corner: reference.criterion([*chosen, corner])))
    assert model.fitted.terms.corners[person].tolist() == sorted(chosen)
    probes = faces[0][~faces[2]]
    terms = reference.terms(probes)
    np.testing.assert_allclose(fkjax.scores(model, probes)[:, person], terms.sum(0) - 1, atol=5e-3)
    shares = fkjax.explain(model, probes[-2], person).shares
    np.testing.assert_allclose(shares, terms[:, -2] / np.abs(terms[:, -2]).sum(), atol=2e-2)


def test_each_person_is_known_by_their_own_mark(model, faces):
    images, labels, train = faces
    assert (fkjax.predict(model, images[~train])[-PEOPLE - 1 : -1] == np.arange(PEOPLE)).all()
    answers = fkjax.identify(model, images[~train]).tolist()
    assert answers == [None if label == PEOPLE else label for label in labels[~train]]
    tops = np.asarray(model.fitted.terms.corners)[..., 0].mean(1)
    assert tops[::2].mean() + 2 < tops[1::2].mean()


def test_enrolling_keeps_the_old_windows_and_removing_undoes_it(model, faces, tmp_path):
    images, labels, _ = faces
    new = images[labels == PEOPLE]
    larger = fkjax.enroll(model, new[:3], [-1] * 3)  # Sorted first, so every class moves.
    np.testing.assert_array_equal(larger.fitted.terms.corners[1:], model.fitted.terms.corners)
    assert fkjax.identify(larger, new[3:]).tolist() == [-1]
    fkjax.save(model, tmp_path / "before")
    fkjax.save(fkjax.remove(larger, [-1]), tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_a_saved_model_scores_the_same(model, faces, tmp_path):
    fkjax.save(model, tmp_path / "model")
    loaded = fkjax.load(tmp_path / "model")
    assert loaded.recipe == RECIPE
    np.testing.assert_array_equal(fkjax.scores(loaded, faces[0]), fkjax.scores(model, faces[0]))


def test_one_image_each_and_identical_images_give_numbers(faces):
    images = faces[0][:12]
    for training in (images, images[[0] * 12]):
        model = fkjax.fit(training, np.arange(12), recipe=RECIPE, false_accept_rate=None)
        assert np.isfinite(fkjax.scores(model, images[:2])).all()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"features": 0}, "features must"),
        ({"sample": 1}, "sample must"),
        ({"ridge": float("nan")}, "ridge must"),
        ({"window": (45, 8)}, "window must"),
        ({"window": (44, 36)}, "only 1 such"),
    ],
)
def test_bad_fields_are_named(faces, fields, words):
    with pytest.raises(ValueError, match=words):
        fkjax.fit(faces[0][:2], [0, 1], recipe=fkjax.recipes.personal(**fields))
