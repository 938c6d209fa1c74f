import csv
import io
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from PIL import Image

from fkjax import cli, compile_cache, recipes
from tests.nearest_mean import NearestMean, portrait


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name):
        return [row[name] for row in self.rows]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(compile_cache, "enable", lambda: None)
    monkeypatch.setitem(recipes.NAMED, "mean", NearestMean)

    def command(line, status=0):
        result = Result(cli.main(shlex.split(line)), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return command


@pytest.fixture
def photo(run):
    def write(name, person, shot=9):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        pixels = portrait(person, shot) if isinstance(person, int) else person
        Image.fromarray(pixels).save(name)

    return write


@pytest.fixture
def people(photo):
    """Writes three images each of p0 to p11 under photos/."""
    for person in range(12):
        for shot in range(3):
            photo(f"photos/p{person}/{shot}.png", person, shot)


@pytest.fixture
def model(run, people):
    run("fit photos --model=m --recipe=mean")
    return Path("m")
