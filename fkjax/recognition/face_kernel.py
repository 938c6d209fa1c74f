"""The recipe of every face-kernel model: the thesis's, the classical ones and the default."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from fkjax.kernels.face_kernel import Terms
from fkjax.parallel import chunked, one_at_a_time
from fkjax.recognition import batches, discriminants, evidence, metric, templates, weighting
from fkjax.recognition.classifier import KernelClassifier, kernel
from fkjax.recognition.copies import Jitter, augmented, clean_rows
from fkjax.recognition.discriminants import GDA, Discriminant, Problem
from fkjax.recognition.features import Extraction, Maps, TrainingSet
from fkjax.recognition.metric import Metric
from fkjax.recognition.parts import Part, distinct_maps, groups
from fkjax.recognition.recipe import CHUNK, BatchedTerms, Earlier, Evidence, Fitted, HeldOut
from fkjax.recognition.search import Search, choose
from fkjax.recognition.templates import MetricClassifier
from fkjax.savable import savable
from fkjax.selection.criteria import Criterion, KernelCriterion
from fkjax.tracing import AnyArray, check_positive, each, on_device, take

_ROWS = 1024  # The most training rows whose kernel is computed at once.
_USUAL = 63  # Training images that stand for the average face in `explain`.


@savable
@dataclasses.dataclass(frozen=True)
class FaceKernel:
    """A weighted sum of window kernels over maps, and a discriminant on it.

    >>> import fkjax
    >>> part = fkjax.Part(fkjax.maps.Ridges(), window=(4, 4), features=6)
    >>> fkjax.FaceKernel("mine", (part,), discriminant=fkjax.discriminants.KDA()).size
    (88, 72)

    Attributes:
        name: for tables.
        parts: the maps and their windows, searched in this order.
        criterion: what the search maximises.
        discriminant: one of `fkjax.recognition.discriminants`. With `Metric`, each image shares one
            map with its mirror image, if `jitter` mirrors, and there are no batches or landmarks.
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
        warp: how many more steps follow yaw and pitch too. The maps are then the mean of the views
            before and after them. Without `registration` there are none.
        smears: blurs along the rows of the maps, in cells, of which held-out images choose one.
    """

    name: str
    parts: tuple[Part, ...]
    criterion: Criterion = dataclasses.field(default_factory=KernelCriterion)
    discriminant: Discriminant | Metric = dataclasses.field(default_factory=GDA)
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
    warp: int = 0
    smears: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(self.parts))
        object.__setattr__(self, "size", tuple(self.size))
        object.__setattr__(self, "smears", tuple(map(float, self.smears)))
        if self.has_metric and self.batch_size is not None:
            raise ValueError("a Metric takes no batch_size; give a discriminant such as KDA()")
        if not groups(self.parts):
            raise ValueError("a recipe needs a part with features, corners or a whole weight")
        if len({(p.map, p.channels) for p in self.parts}) > len({p.map for p in self.parts}):
            raise ValueError("parts on the same map must have the same channels")
        check_positive(self, "bandwidth")
        if min(self.registration, self.warp) < 0:
            raise ValueError(
                f"registration and warp cannot be negative, got {self.registration} and {self.warp}"
            )
        if not all(0 <= sigma < np.inf for sigma in self.smears):
            raise ValueError(f"smears must be finite and not negative, got {self.smears}")
        if self.overlap is not None and not 0 <= self.overlap <= 1:
            raise ValueError(f"overlap must lie between 0 and 1, got {self.overlap}")
        for name in ("batch_size", "sample", "landmarks"):
            if getattr(self, name) is not None and getattr(self, name) < 2:
                raise ValueError(f"{name} must be at least 2 or None, got {getattr(self, name)}")

    @property
    def has_metric(self) -> bool:
        """Whether it can embed any face, and keeps its gallery apart from what it learns."""
        return isinstance(self.discriminant, Metric)

    @property
    def plain(self) -> bool:
        """Whether the training rows and the landmarks are just the images as they come."""
        changed = self.registration or self.smears or any(part.channels for part in self.parts)
        changed = changed or self.has_metric
        return not changed and self.jitter == Jitter() and self.landmarks is None

    @property
    def extraction(self) -> Extraction:
        """The parts' maps, with their whitening, after registration."""
        channels = tuple({part.map: part.channels for part in self.parts}.values())
        mirror, maps = self.jitter.mirror, distinct_maps(self.parts)
        folded = mirror and self.has_metric
        return Extraction(maps, channels, self.registration, mirror, self.warp, folded, self.smears)

    def select(
        self, training: TrainingSet, earlier: Earlier | None = None, done: dict | None = None
    ) -> BatchedTerms:
        """Searches for the windows and learns their weights. `done` is that of `search.choose`."""
        people = min(training.classes, self.batch_size or np.inf)
        if not self.has_metric and (self.landmarks or np.inf) < people:
            raise ValueError(f"landmarks is {self.landmarks}; give at least one for each person")
        if earlier is not None:
            assignment, kept = batches.reassign(np.asarray(earlier.terms.batches), earlier.classes)
            return BatchedTerms._make([*take(earlier.terms[:-1], kept), assignment])
        search = Search(**{field: getattr(self, field) for field in Search._fields})
        terms = choose(self.parts, search, training, done)
        weigh = weighting.for_metric if self.has_metric else weighting.learn
        return weigh(self.parts, terms, training) if self.learn_weights else terms

    def _problem(
        self, training: TrainingSet, images: AnyArray, labels: AnyArray, terms: Terms
    ) -> tuple[Maps, Problem]:
        """Returns one batch's landmarks, and the kernel of all its training rows with them."""
        maps, labels = augmented(training, images, labels, self.jitter)
        clean = len(clean_rows(len(images), self.jitter)[0])
        # Copies are never landmarks, so a saved model need not make them again.
        landmarks = on_device(take(maps, np.arange(clean)[: self.landmarks]))
        size = -(-len(labels) // -(-len(labels) // _ROWS))  # Even chunks, so little is padded.
        rows = chunked(kernel, maps, landmarks, terms, size=size, groups=groups(self.parts))
        return landmarks, Problem(on_device(rows), labels, landmarks[0], clean)

    def solve(
        self, training: TrainingSet, terms: BatchedTerms, folds: Sequence[np.ndarray] = ()
    ) -> tuple[KernelClassifier | MetricClassifier, list[HeldOut]]:
        """Solves each batch's discriminant, and again on the same kernel without each fold."""
        own, rule = groups(self.parts), self.discriminant
        shape = 1 if self.has_metric else len(terms.corners), own[-1].stop
        given = terms.gammas.shape, terms.weights.shape
        if given != (shape, shape):
            raise ValueError(
                f"the terms' gammas and weights must each be {shape} for this recipe and its "
                f"arrays, not {given}; take them from a fit of the same"
            )
        if isinstance(rule, Metric):
            learned = metric.learn(rule, training, take(terms.rows, 0), own, self.jitter, folds)
            return templates.classifier(learned, own, training.labels, folds)
        split = batches.split(training.labels, terms.batches, len(terms.weights))
        solve = one_at_a_time(functools.partial(discriminants.solve, classes=split.classes))

        def of_batch(batch: tuple) -> tuple:
            images, _, own_terms = batch
            landmarks, problem = self._problem(training, *batch)
            count, impostors = len(problem.labels), []
            if folds and len(terms.weights) == 1:  # Every image's kernel is then at hand.
                rows = take(problem.kernel, np.argsort(images))
            elif folds:
                rows = chunked(kernel, training.maps, landmarks, own_terms, size=CHUNK, groups=own)
            for fold in folds:
                outside = fold[training.labels]
                solution = solve(rule, problem, ~np.resize(outside[images], count))
                impostors.append(take(discriminants.scores(rule, solution, rows), outside))
            return landmarks, solve(rule, problem, np.ones(count, bool)), impostors

        landmarks, solution, impostors = each(of_batch, (split.images, split.labels, terms.rows))
        held_out = [
            HeldOut(
                np.flatnonzero(fold[training.labels]),
                np.asarray(batches.join(scores, terms.batches)),
            )
            for fold, scores in zip(folds, impostors, strict=True)
        ]
        return KernelClassifier(landmarks, solution, rule, own), held_out

    def windows(self, terms: BatchedTerms, batch: int = 0) -> Evidence:
        """Returns one batch's windows, with their weights as shares."""
        own = groups(self.parts)
        names = tuple(self.parts[g.part].map.name for g in own for _ in range(g.start, g.stop))
        return Evidence(names, *take((terms.boxes, terms.weights), batch))

    def explain(
        self,
        fitted: Fitted[BatchedTerms, KernelClassifier | MetricClassifier],
        labels: np.ndarray,
        maps: Maps,
        label: int,
    ) -> Evidence:
        """Under a metric, the score is a sum over cells, and each window has its part of theirs.

        Otherwise a window's share is how far the match's lead falls if it shows an average face.
        """
        if isinstance(fitted.discriminant, MetricClassifier):
            cells = fitted.discriminant.evidence(maps, fitted.terms, label)
            return evidence.of_cells(cells, self.windows(fitted.terms), fitted)
        assignment = np.asarray(fitted.terms.batches)
        usual = min(_USUAL, np.bincount(assignment[labels]).max())
        falls = fitted.discriminant.falls(maps, fitted.terms, label, int(usual))
        windows = self.windows(fitted.terms, int(assignment[label]))
        return Evidence.of_gains(windows.names, windows.boxes, falls)
