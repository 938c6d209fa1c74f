"""Same person or not, for people whom the model never saw: LFW's protocol, on any labelled set.

Each fold is a repeat. The default recipe is fitted, with identity labels, on everyone whom the
fold's pairs do not name. With --pairs the folds are those of the list, such as LFW's pairs.txt or
pairsDevTest.txt. Otherwise they are drawn from --seed.
"""

import sys
from collections.abc import Iterator

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import pair_measures, people
from experiments.support import common_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import metrics, plots
from fkjax.io.pairs import Pairs, load_pairs
from fkjax.models.comparing import Comparison, cluster, threshold, usable_vectors
from fkjax.models.fitting import fit
from fkjax.models.model import Model

_FOLDS = 4
_CLUSTERED, _PHOTOS = 50, 20  # The most people to group, and the most photos of each.
_LEAST = -1.0  # The cosine that stands for a pair with an image that `compare` refuses.
_SHOWN = {
    "best": "best_accuracy_percent",
    "auc": "auc_percent",
    "eer": "eer_percent",
    "tar@1": "tar_at_1_percent",
    "tar@0.1": "tar_at_0.1_percent",
    "far": "compare_far_percent",
    "tar": "compare_tar_percent",
    "precision": "cluster_precision_percent",
    "recall": "cluster_recall_percent",
}
_FROM_OTHERS = (
    "accuracy: at the best threshold for the other folds' pairs, each scored by its own fold's",
    "model. Those models trained on this fold's people, but its pairs and scores have no part.",
)
_FROM_COMPARE = ("accuracy: at compare's own threshold, as there is no other fold to choose one.",)
_NOTES = (
    "best, eer, tar@FAR: at the best threshold for these very pairs. pooled: all folds' together.",
    "far, tar: the pairs that compare accepts, at the threshold that fit calibrated.",
    f"precision, recall: of the pairs that cluster joins, among up to {_CLUSTERED} unseen people.",
)


def define(values: flags.FlagValues) -> None:
    """Defines the study's flags."""
    common_flags.define_input(values, "pairs", "A list of pairs of --data, in LFW's form.")
    text = f"Without --pairs, how many folds to draw. Default: {_FOLDS}, if the people suffice."
    flags.DEFINE_integer("folds", None, text, 2, 100, values)
    flags.DEFINE_float("false_accept_rate", 0.01, "What models calibrate to.", flag_values=values)
    text = "it must lie between 0 and 1."
    flags.register_validator("false_accept_rate", lambda rate: 0 < rate < 1, text, values)
    values["repeats"].help = "Measure only so many of the folds. By default, all."


def _drawn(source: Source, values: flags.FlagValues) -> Pairs:
    everyone = people.distinct_rows(source.data.images, source.data.labels)
    paired = sum(len(rows) > 1 for rows in everyone)
    folds = values["folds"].value = values.folds or int(np.clip(paired // 2, 2, _FOLDS))
    if paired < 2 * folds:
        raise ValueError(
            f"{folds} folds need {2 * folds} people with two different images, and --data has "
            f"{paired}. {'Lower --folds' if paired >= 4 else 'Give a larger set'}."
        )
    return pair_measures.draw_pairs(everyone, folds, values.seed)


def check(source: Source, values: flags.FlagValues) -> None:
    """Reads or draws the pairs, and makes a repeat of each fold."""
    if values.pairs and values.folds:
        raise ValueError("--pairs has its own folds. Drop --folds.")
    pairs = load_pairs(values.pairs, source.data) if values.pairs else _drawn(source, values)
    source.attach("pairs", pairs, *pairs)
    folds, labels = int(pairs.folds[-1]) + 1, source.data.labels
    if not values["repeats"].present:
        values["repeats"].value = folds
    if values.repeats > folds:
        raise ValueError(f"Each repeat is a fold, so --repeats is at most {folds}. Drop it.")
    for fold in range(values.repeats):
        if len(np.unique(labels[~_unseen(labels, pairs, fold)])) < 2:
            raise ValueError(
                f"Fold {fold + 1} leaves fewer than two people to train on. Add people to --data "
                "whom its pairs do not name."
            )


def _unseen(labels: np.ndarray, pairs: Pairs, fold: int) -> np.ndarray:
    """Returns whether each image shows one of a fold's people."""
    return np.isin(labels, labels[pairs.images[pairs.folds == fold]])


def _at_best(scores: np.ndarray, same: np.ndarray) -> Row:
    """Returns the measures that need no threshold from elsewhere."""
    genuine, impostor = scores[same], scores[~same]
    best = pair_measures.best_threshold(scores, same)
    return {
        "best_accuracy_percent": 100 * pair_measures.accuracy(scores, same, best),
        "auc_percent": 100 * pair_measures.area_under_roc(scores, same),
        "eer_percent": 100 * metrics.equal_error_rate(genuine, impostor),
        "tar_at_1_percent": 100 * metrics.tar_at_far(genuine, impostor, far=0.01),
        "tar_at_0.1_percent": 100 * metrics.tar_at_far(genuine, impostor, far=0.001),
    }


def _compared(source: Source, model: Model, pairs: np.ndarray) -> Comparison:
    """Returns what `compare` does, but embeds an image once, however many pairs it is in."""
    rows, places = np.unique(pairs, return_inverse=True)
    vectors = usable_vectors(model, embeddings=None, **source.given(rows))
    scores = np.einsum("nd,nd->n", *vectors[places.T])
    return Comparison(scores, scores > threshold(model, None))


def _clustered(trial: Trial, model: Model, unseen: np.ndarray) -> Row:
    data, rng = trial.source.data, np.random.default_rng(trial.seed)
    everyone = people.distinct_rows(data.images[unseen], data.labels[unseen])
    paired = np.flatnonzero([len(rows) > 1 for rows in everyone])
    chosen = people.some_of(paired, _CLUSTERED, rng)
    if not len(chosen):
        raise ValueError(f"In fold {trial.repeat + 1}, each person's images are copies of one.")
    rows = unseen[np.concatenate([people.some_of(everyone[p], _PHOTOS, rng) for p in chosen])]
    groups = cluster(model, **trial.source.given(rows))
    precision, recall = pair_measures.pairwise(groups, data.labels[rows])
    return {
        "cluster_people": len(chosen),
        "cluster_photos": len(rows),
        "cluster_groups": int(groups.max()) + 1,
        "cluster_precision_percent": 100 * precision,
        "cluster_recall_percent": 100 * recall,
    }


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields one fold's measures, and keeps its pairs' scores."""
    source, labels, pairs = trial.source, trial.source.data.labels, trial.source.attached["pairs"]
    unseen, own = _unseen(labels, pairs, trial.repeat), pairs.folds == trial.repeat
    train, rate = np.flatnonzero(~unseen), values.false_accept_rate
    model = fit(labels=labels[train], false_accept_rate=rate, **source.given(train))
    found = _compared(source, model, pairs.images[own])
    scores, same = np.nan_to_num(found.scores.astype(float), nan=_LEAST), pairs.same[own]
    trial.kept.update(scores=scores, same=same)
    yield {
        "fold": trial.repeat + 1,
        "training_people": len(model.classes),
        "training_images": len(train),
        "pairs": len(same),
        "refused_pairs": int(np.isnan(found.scores).sum()),
        **_at_best(scores, same),
        "compare_accuracy_percent": 100 * np.mean(found.same == same),
        "compare_far_percent": 100 * found.same[~same].mean(),
        "compare_tar_percent": 100 * found.same[same].mean(),
        **_clustered(trial, model, np.flatnonzero(unseen)),
    }


def _draw(results: Results, scores: list[np.ndarray], same: list[np.ndarray]) -> Figure:
    figure, axes = plots.panels(1, 2, size=(3.8, 3.6))

    def roc(own: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, far, frr = metrics.det_curve(own[truth], own[~truth])
        return 100 * far, 100 * (1 - frr)

    point = [results.spread(_SHOWN[name])[0] for name in ("far", "tar")]
    for place in axes[0]:
        for fold, curve in enumerate(map(roc, scores, same) if len(scores) > 1 else ()):
            place.plot(*curve, color="0.75", linewidth=0.7, label=None if fold else "each fold")
        place.plot(*roc(np.concatenate(scores), np.concatenate(same)), label="all pairs")
        place.plot(*point, "o", color="C3", label="compare's threshold", clip_on=False)
        place.set(xlabel="pairs of two people accepted (%)", ylim=(0, 101))
        place.grid(alpha=0.3)
    axes[0, 0].set(ylabel="pairs of one person accepted (%)")
    axes[0, 0].legend(loc="lower right", frameon=False)
    axes[0, 1].set_xscale("symlog", linthresh=0.1, linscale=0.3)  # It has a place for zero.
    axes[0, 1].set(xlim=(0, 100))
    axes[0, 1].xaxis.set_major_formatter("{x:g}")
    return figure


def report(results: Results, values: flags.FlagValues) -> Report:
    """Decides each fold's pairs at a threshold from the others', and draws the ROC."""
    scores, same = ([kept[name] for kept in results.kept] for name in ("scores", "same"))
    several, accuracies = len(scores) > 1, [results.rows[0]["compare_accuracy_percent"]]
    if several:
        thresholds = pair_measures.held_out_thresholds(scores, same)
        accuracies = [100 * a for a in map(pair_measures.accuracy, scores, same, thresholds)]
    table: list[Row] = [
        {"fold": str(row["fold"]), "accuracy": accuracy} | {s: row[c] for s, c in _SHOWN.items()}
        for row, accuracy in zip(results.rows, accuracies, strict=True)
    ]
    if several:
        columns = {name: [row[name] for row in table] for name in ("accuracy", *_SHOWN)}
        pooled = _at_best(np.concatenate(scores), np.concatenate(same))
        table += [
            {"fold": "mean"} | {name: float(np.mean(own)) for name, own in columns.items()},
            {"fold": "standard error"}
            | {name: pair_measures.standard_error(own) for name, own in columns.items()},
            {"fold": "pooled"} | {s: pooled[c] for s, c in _SHOWN.items() if c in pooled},
        ]
    notes = [
        "In percent. Each model trained, with identity labels, on everyone outside its fold.",
        *(_FROM_OTHERS if several else _FROM_COMPARE),
        *_NOTES,
    ]
    if (fewest := min(np.sum(~own) for own in same)) < 1000:
        notes.append(f"With {fewest} pairs of two people, a fold's tar@0.1 allows no false accept.")
    if refused := sum(row["refused_pairs"] for row in results.rows):
        notes.append(f"{refused} pairs hold a blank or noise, and count as two people.")
    return Report({"roc": _draw(results, scores, same)}, table, notes)


STUDY = Study("pairs", __doc__, define, measure, report, check, unsplit=lambda values: True)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
