"""The commands that answer for each probe: identify and verify."""

import sys
from collections.abc import Iterable, Iterator

import numpy as np
from absl import flags

from fkjax.cli import inputs
from fkjax.cli.console import count, row
from fkjax.cli.probe_stream import Batch, ProbeStream
from fkjax.models.matching import Matches, match
from fkjax.models.model import Model


def identify(options: flags.FlagValues, *sources: str) -> int:
    """Prints each probe's best candidates, named under `label` only if they are accepted."""
    model = inputs.model(options)
    probes = ProbeStream(options, model)
    results = _results(model, probes.batches(sources), options.false_accept_rate)
    people = model.classes.tolist()
    ranked = options["top"].present or options.top > 1
    row("path", "label", "score", *(("rank", "candidate") if ranked else ()))
    images = known = 0
    for path, _, result in results:
        best = np.argsort(-result.scores, kind="stable")[: options.top]
        named = bool(result.identified[best[0]])  # A runner-up's own threshold may be lower.
        for rank, column in enumerate(best, 1):
            label = people[column] if named and result.identified[column] else None
            more = (rank, people[column]) if ranked else ()
            row(path, label, float(result.scores[column]), *more)
        images += 1
        known += named
    return probes.finish(f"Identified {known:,} of {count(images, 'image')}")


def verify(options: flags.FlagValues, *sources: str) -> int:
    """Prints whether each probe is accepted as the person claimed."""
    model = inputs.model(options)
    names, people = inputs.Names(model), model.classes.tolist()
    claimed = None if options.label is None else names.column(options.label)
    probes = ProbeStream(options, model)
    results = _results(
        model, probes.batches(sources, labelled=claimed is None), options.false_accept_rate
    )
    row("path", "label", "score", "accepted")
    claims = accepted = 0
    for path, label, result in results:
        column = names.find(label) if claimed is None else claimed
        if column < 0:
            probes.fail(path, f"the model does not know {label!r}")
            continue
        verdict = bool(result.verified[column])
        row(path, people[column], float(result.scores[column]), str(verdict).lower())
        claims += 1
        accepted += verdict
    return probes.finish(
        f"Accepted {accepted:,} of {count(claims, 'claim')}",
        refused=accepted < claims if options.check else None,
    )


def _results(
    model: Model, batches: Iterable[Batch], rate: float | None
) -> Iterator[tuple[str, str, Matches]]:
    """Yields each probe's path, label and row of matches."""
    for batch in batches:
        found = match(
            model, batch.images, embeddings=batch.embeddings, false_accept_rate=rate, detect=False
        )
        for at, (path, label) in enumerate(zip(batch.paths, batch.labels, strict=True)):
            yield path, label, Matches(found.scores[at], found.identified[at], found.verified[at])
        sys.stdout.flush()
