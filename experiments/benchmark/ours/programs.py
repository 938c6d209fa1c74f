"""The commands and the studies, as a user starts them.

The first call finds an empty compile cache, and fills it for the others. This module imports no
JAX: a program inherits this process's peak memory as the least that it can report.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from experiments.benchmark.case import Job
from experiments.benchmark.workload import Workload

LINES = {
    "fit": "fit {gallery} --model=new.fkjax",
    "identify_one": "identify --model=model.fkjax {photo}",
    "identify": "identify --model=model.fkjax {probes}",
    "verify": "verify --model=model.fkjax --label={person} {photo}",
    "compare": "compare --model=model.fkjax {photo} {probes}",
    "cluster": "cluster --model=model.fkjax {probes}",
    "embed": "embed --model=model.fkjax --out=vectors.npz {probes}",
    "enroll": "enroll --model=model.fkjax --label=newcomer {photo}",
    "remove": "remove --model=model.fkjax {person}",
    "info": "info --model=model.fkjax",
    "evaluate": "evaluate {everything}",
    "explain": "explain --model=model.fkjax {photo}",
}


def _program(work: Workload, words: Sequence[str], text: str, model: Path | None = None) -> Job:
    """Each call runs in a new folder, on its own copy of the model."""
    cache = tempfile.mkdtemp(dir=work.scratch)
    settings = {"JAX_ENABLE_COMPILATION_CACHE": "1", "JAX_COMPILATION_CACHE_DIR": cache}

    def run() -> None:
        with tempfile.TemporaryDirectory(dir=work.scratch) as folder:
            if model:
                shutil.copy(model, Path(folder, "model.fkjax"))
            line = [sys.executable, "-m", *words]
            done = subprocess.run(line, cwd=folder, env=os.environ | settings, capture_output=True)
        if done.returncode:
            last = done.stderr.decode(errors="replace").splitlines()[-1:]
            raise ValueError(f"exit status {done.returncode}: {''.join(last)}")

    return Job(run, text)


def usage(work: Workload) -> Job:
    """`fkjax --help`."""
    return _program(work, ["fkjax", "--help"], "fkjax --help")


def command(work: Workload, name: str) -> Job:
    """One of `LINES`, on PNG files."""
    photo = min(work.photos("probes").glob("*/*.png"))
    places = {
        "gallery": work.photos("gallery"),
        "probes": work.photos("probes"),
        "everything": work.photos("gallery", "probes"),
        "photo": photo,
        "person": photo.parent.name,
    }
    words = [word.format(**places) for word in LINES[name].split()]
    text = f"fkjax {words[0]}, {work.part('gallery').classes:,} people"
    text += ", one photo" * LINES[name].endswith("{photo}")
    return _program(work, ["fkjax", *words], text, work.model_file("default"))


def study(work: Workload, name: str) -> Job:
    """A study with no flags or, below the full size, one repeat of it on the smaller data."""
    words = [f"experiments.{name}"]
    if work.size == 1:
        return _program(work, words, f"{words[0]}, no flags")
    words += [f"--data={work.photos('gallery', 'probes')}", "--repeats=1"]
    return _program(work, words, f"{words[0]}, one repeat on less data")
