"""The recipe of every face-kernel model: the thesis's, the classical ones and the default."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np

from fkjax.recognition import batches, discriminants, layouts, lens, weighting
from fkjax.recognition.comparison import Comparison
from fkjax.recognition.copies import Jitter, Rows
from fkjax.recognition.discriminants import GDA, Discriminant
from fkjax.recognition.faces import Faces, Gallery
from fkjax.recognition.layouts import Search
from fkjax.recognition.parts import Part, groups
from fkjax.recognition.recipe import Arrays, Earlier, Evidence, Scorer
from fkjax.savable import savable
from fkjax.selection.criteria import Criterion, KernelCriterion


@savable
@dataclasses.dataclass(frozen=True)
class FaceKernel:
    """A weighted sum of window kernels over maps, and a discriminant on it.

    Attributes:
        name: for tables.
        parts: the maps and their windows, searched in this order.
        criterion: what the search maximises.
        discriminant: one of `fkjax.recognition.discriminants`.
        search: "floating" (ModSFFS), "forward" or "individual".
        registration: how many learned steps move each image towards the training set's mean. They
            are dropped if they make the training set's people less distinct.
        jitter: the copies of each training image.
        bandwidth: a kernel is exp(-d2 / (bandwidth x the mean d2 between training images)).
        shared_sigma: that mean is taken over all windows of the first part, and corrected for
            area (eq. 4.5). Otherwise each window has its own.
        overlap: the share of a window that must lie in the area that the part before covers.
        cumulative: the earlier parts' windows are a fixed term of each search (section 6.1.2).
        batch_size: about how many people share their windows and subspace; None for all.
        clustered: batch similar people together (section 6.1.1).
        sample: the most images of a batch that the search looks at.
        learn_weights: fit each part's weights to a held-out loss (section 6.1.3). Its own
            then give the shares of the variance to start from.
        landmarks: the most images and mirror images that a probe is compared with.
        size: rows and columns that images are resized to.
    """

    name: str
    parts: tuple[Part, ...]
    criterion: Criterion = dataclasses.field(default_factory=KernelCriterion)
    discriminant: Discriminant = dataclasses.field(default_factory=GDA)
    search: str = "floating"
    registration: int = 0
    jitter: Jitter = dataclasses.field(default_factory=Jitter)
    bandwidth: float = 2.0
    shared_sigma: bool = False
    overlap: float | None = None
    cumulative: bool = False
    batch_size: int | None = None
    clustered: bool = False
    sample: int | None = None
    learn_weights: bool = False
    landmarks: int | None = None
    size: tuple[int, int] = (88, 72)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(self.parts))
        object.__setattr__(self, "size", tuple(self.size))
        if not groups(self.parts):
            raise ValueError("a recipe needs a part with features, corners or a whole weight")
        if len({(p.map, p.channels) for p in self.parts}) > len({p.map for p in self.parts}):
            raise ValueError("parts on the same map must have the same channels")
        if not 0 < self.bandwidth < np.inf:
            raise ValueError(f"bandwidth must be positive, got {self.bandwidth}")
        if self.overlap is not None and not 0 <= self.overlap <= 1:
            raise ValueError(f"overlap must lie between 0 and 1, got {self.overlap}")
        for name in ("batch_size", "sample", "landmarks"):
            if getattr(self, name) is not None and getattr(self, name) < 2:
                raise ValueError(f"{name} must be at least 2 or None, got {getattr(self, name)}")

    @property
    def plain(self) -> bool:
        """Whether the training rows and the landmarks are just the images as they come."""
        changed = self.registration or any(part.channels for part in self.parts)
        return not changed and self.jitter == Jitter() and self.landmarks is None

    def select(self, gallery: Gallery, earlier: Earlier | None = None) -> Arrays:
        """Returns the layout that `fkjax.recognition.parts` describes, and the lens's arrays."""
        if (self.landmarks or np.inf) < min(gallery.classes, self.batch_size or np.inf):
            raise ValueError(f"landmarks is {self.landmarks}; give at least one for each person")
        learned = lens.learn(gallery, self.parts, self.registration, self.jitter.mirror)
        if earlier is not None:
            assignment, kept = batches.reassign(earlier.layout["batches"], earlier.classes)
            windows = {name: earlier.layout[name][kept] for name in layouts.TERMS}
            return {**learned, **windows, "batches": assignment}
        gallery = lens.viewed(gallery, self.parts, learned)
        search = Search(**{field: getattr(self, field) for field in Search._fields})
        layout = learned | layouts.choose(self.parts, search, gallery)
        if self.learn_weights:
            layout["weights"] = weighting.learn(self.parts, layout, gallery, self.jitter.mirror)
        return layout

    def _comparisons(self, layout: Arrays, gallery: Gallery) -> list[Comparison]:
        faces = lens.viewed(gallery, self.parts, layout).faces
        return [
            Comparison(self.parts, layout, number, Rows(batch, self.jitter), faces, self.landmarks)
            for number, batch in enumerate(batches.split(gallery.labels, layout["batches"]))
        ]

    def solve(
        self, layout: Arrays, gallery: Gallery, folds: Sequence[np.ndarray]
    ) -> tuple[Arrays, list[np.ndarray]]:
        """Returns each batch's discriminant, stacked, and the held-out people's scores."""
        states = []
        outside = [fold[gallery.labels] for fold in folds]
        strangers = [np.empty((rows.sum(), gallery.classes), np.float32) for rows in outside]
        for comparison in self._comparisons(layout, gallery):
            batch, training = comparison.rows.batch, comparison.training()
            states.append(discriminants.fit(self.discriminant, training, batch.classes))
            kernel = comparison.gallery_kernel(training) if folds else None
            for fold, rows, result in zip(folds, outside, strangers, strict=True):
                labels = np.where(fold[batch.people][training.labels], -1, training.labels)
                without = training._replace(labels=labels)
                state = discriminants.fit(self.discriminant, without, batch.classes)
                scores = np.asarray(discriminants.scores(self.discriminant, state, kernel))
                result[:, batch.people] = scores[rows, : len(batch.people)]
        return {name: np.stack([s[name] for s in states]) for name in states[0]}, strangers

    def scorer(self, layout: Arrays, state: Arrays, gallery: Gallery) -> Scorer:
        """Every batch scores its own people, so the smallest distance over all batches wins."""
        comparisons = self._comparisons(layout, gallery)
        states = [jax.device_put(_of_batch(state, c.number)) for c in comparisons]

        def score(probes: Faces) -> np.ndarray:
            result = np.empty((len(probes), gallery.classes), np.float32)
            probes = lens.view(probes, self.parts, layout)
            for comparison, own in zip(comparisons, states, strict=True):
                scores = discriminants.scores(self.discriminant, own, comparison.kernel(probes))
                people = comparison.rows.batch.people
                result[:, people] = np.asarray(scores)[:, : len(people)]
            return result

        return score

    def windows(self, layout: Arrays, batch: int = 0) -> Evidence:
        """Returns one batch's windows, with their weights as shares."""
        names = [g.part.map.name for g in groups(self.parts) for _ in layout["weights"][0, g.slots]]
        return Evidence(tuple(names), layout["boxes"][batch], layout["weights"][batch])

    def explain(
        self, layout: Arrays, state: Arrays, gallery: Gallery, probe: Faces, label: int
    ) -> Evidence:
        """A window's share is how far the match's lead falls if that window shows an average face.

        The lead is the class's score less the mean score of the other classes.
        """
        comparison = self._comparisons(layout, gallery)[layout["batches"][label]]
        score = functools.partial(
            discriminants.scores, self.discriminant, _of_batch(state, comparison.number)
        )
        own, usual = comparison.term_kernels(lens.view(probe, self.parts, layout))
        kernels = own.sum(0) + np.concatenate([np.zeros_like(own[:1]), usual - own])
        scores = np.asarray(score(kernels))[:, : len(comparison.rows.batch.people)]
        match = comparison.rows.batch.people == label
        leads = scores[:, match].mean(1) - scores[:, ~match].mean(1)
        falls = leads[0] - leads[1:]
        shares = falls / max(np.abs(falls).sum(), np.finfo(np.float32).tiny)
        names, boxes, _ = self.windows(layout, comparison.number)
        return Evidence(names, lens.restore_boxes(boxes, probe, layout), shares)


def _of_batch(state: Arrays, number: int) -> Arrays:
    return {name: array[number] for name, array in state.items()}
