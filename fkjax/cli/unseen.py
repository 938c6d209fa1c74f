"""The commands for faces that the model need not know: compare, cluster and embed."""

import itertools
import math
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from absl import flags

from fkjax.cli import inputs
from fkjax.cli.console import count, row
from fkjax.cli.probe_stream import Batch, Item, ProbeStream, batches
from fkjax.io.atomic import replacing
from fkjax.io.notes import some
from fkjax.models import comparing, model_file
from fkjax.models.model import Model
from fkjax.recognition import grouping

Compared = tuple[str, str, float, bool]


def compare(options: flags.FlagValues, source: str, *others: str) -> int:
    """Prints whether each pair of images shows one person."""
    model = inputs.model(options, metric=True)
    probes = ProbeStream(options, model)
    pairs, one_by_one = _pairs(probes, [source], others)
    results = (
        result
        for first, second in batches(pairs, live=not one_by_one)
        for result in _compared(model, first, second, options.false_accept_rate)
    )
    # Only the end shows whether a side lacks a file, after which every pair would be wrong.
    checked = list(results) if one_by_one else results
    row("first", "second", "score", "same")
    total = alike = 0
    for first, second, score, same in checked:
        row(first, second, None if math.isnan(score) else score, str(same).lower())
        sys.stdout.flush()
        total += 1
        alike += same
    return probes.finish(
        f"Found one person in {alike:,} of {count(total, 'pair')}",
        refused=alike < total if options.check else None,
    )


def _pairs(probes: ProbeStream, *sides: Sequence[str]) -> tuple[Iterator[tuple[Item, Item]], bool]:
    """Returns the pairs, usable or not, and whether both sides have several images."""
    streams = [probes.items(sources) for sources in sides]
    starts = [list(itertools.islice(stream, 2)) for stream in streams]
    first, second = map(itertools.chain, starts, streams)
    if len(starts[0]) == 1:
        return zip(itertools.repeat(starts[0][0]), second), False
    if len(starts[1]) == 1:
        return zip(first, itertools.repeat(starts[1][0])), False
    return _in_step(first, second, sides, probes.intake.steps.bands), True


def _in_step(
    first: Iterator[Item],
    second: Iterator[Item],
    sides: Sequence[Sequence[str]],
    bands: tuple[str, ...],
) -> Iterator[tuple[Item, Item]]:
    for done, pair in enumerate(itertools.zip_longest(first, second)):
        for item, sources in zip(pair, sides, strict=True):
            if item is None:
                raise ValueError(
                    f"There are {done:,} images in {some(sources)}, and more on the other side. "
                    "Give as many on each side, or one."
                )
            # A later band's file comes up alone, and out of turn, if the first band's is missing.
            folders = Path(item.path).parts
            if item.image is None and {*bands[1:]} & {*folders} and bands[0] not in folders:
                raise ValueError(f"{item.path} has no place among the pairs without its partner.")
        yield pair


def _compared(model: Model, first: Batch, second: Batch, rate: float | None) -> Iterator[Compared]:
    (images, embeddings), (others, other_embeddings) = _once(first), _once(second)
    found = comparing.compare(
        model,
        images,
        others,
        embeddings=embeddings,
        other_embeddings=other_embeddings,
        false_accept_rate=rate,
        detect=False,
    )
    scores, same = (np.broadcast_to(values, len(first.paths)).tolist() for values in found)
    return zip(first.paths, second.paths, scores, same, strict=True)


def _once(batch: Batch) -> tuple[Sequence[np.ndarray], np.ndarray | None]:
    """Returns a batch's images and embeddings, or only the first if it is one image repeated."""
    end = 1 if len(set(batch.paths)) == 1 else None
    return batch.images[:end], None if batch.embeddings is None else batch.embeddings[:end]


def cluster(options: flags.FlagValues, *sources: str) -> int:
    """Prints a group for each image, one for each person."""
    model = inputs.model(options, metric=True)
    probes = ProbeStream(options, model)
    paths: list[str] = []
    vectors = []
    for batch in probes.batches(sources, live=False):
        paths += batch.paths
        grouping.limited(paths)
        vectors.append(
            comparing.usable_vectors(model, batch.images, batch.embeddings, None, detect=False)
        )
    groups = comparing.groups(model, np.concatenate(vectors)) if paths else np.zeros(0, int)
    row("path", "group")
    for path, group in zip(paths, groups.tolist(), strict=True):
        row(path, None if group < 0 else group)
    sizes = np.bincount(groups[groups >= 0])
    outcome = f"Put {count(sizes.sum(), 'image')} in {count(len(sizes), 'group')}"
    if len(sizes):
        outcome += f": {sizes.max():,} in the largest, and {np.sum(sizes == 1):,} alone"
    if blanks := len(paths) - sizes.sum():
        outcome += f"; {blanks:,} more showed only a blank or noise"
    return probes.finish(outcome)


def embed(options: flags.FlagValues, *sources: str) -> int:
    """Saves each image's vector, in the form that --embeddings reads."""
    if Path(options.out or "").suffix.lower() != ".npz":
        raise ValueError("Say where the vectors go with --out=FILE.npz.")
    model_file.check_target(options.out, overwrite=options.overwrite)
    model = inputs.model(options, metric=True, calibrated=False)
    probes, folder = ProbeStream(options, model), Path(options.out).expanduser().parent
    rows: dict[str, np.ndarray] = {}  # A file that is given twice must not have two rows.
    for batch in probes.batches(sources, live=False):
        vectors = comparing.embed(model, batch.images, embeddings=batch.embeddings, detect=False)
        rows.update(zip((_from(folder, path) for path in batch.paths), vectors, strict=True))
    if not rows:
        raise ValueError(f"No image could be used, so {options.out} was not written.")
    model_file.check_target(options.out, overwrite=options.overwrite)
    with replacing(options.out, mode=0o600) as stream:  # A vector identifies a face.
        np.savez(stream, paths=list(rows), embeddings=list(rows.values()))
    return probes.finish(f"Wrote {count(len(rows), 'vector')} to {options.out}")


def _from(folder: Path, path: str) -> str:
    """Returns the way to a file from a folder, which names it whatever the working folder is."""
    apart = Path(path).absolute().anchor != folder.absolute().anchor  # On another drive.
    return Path(Path(path).absolute() if apart else os.path.relpath(path, folder)).as_posix()
