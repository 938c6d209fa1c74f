import shlex
from pathlib import Path

import pytest

from fkjax.cli import shell


@pytest.mark.parametrize(
    ("arrives", "meant"),
    [
        (["--pattern='(.+)_'"], ["--pattern=(.+)_"]),
        (["'My", "photos'", "--label='Ann", "Lee'"], ["My photos", "--label=Ann Lee"]),
        (['C:\\My photos" --model=m', "x"], ["C:\\My photos", "--model=m", "x"]),
        (['--data=C:\\faces"'], ["--data=C:\\faces"]),
        (["--label='t Hooft", "--label=O'Neil", '--label=6" Bob', ""], None),
    ],
)
def test_what_windows_garbles_is_restored(arrives, meant):
    assert shell.as_typed(arrives) == (meant or arrives)


def test_wildcards_and_the_home_folder(run, model, photo, monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    photo("new [1]/a.png", 1)
    photo("new [1]/b.png", 2)
    assert run("identify --model=~/m '~/new [1]/*.png'").column("label") == ["p1", "p2"]
    assert "*.jpg does not exist" in run("identify --model=m *.jpg", status=1).err
    run("enroll --model=m --label=p1 'new [1]/a.pn?'")
    assert len(run("identify " + shlex.quote('new [1]" --model=m')).rows) == 2


def test_a_file_whose_name_looks_garbled_is_kept(run, model, photo):
    for name in ("a.png", "b*.png", "bb.png"):
        photo(name, 1)
    Path("a.png").rename("'a.png'")
    paths = run("identify --model=m \"'a.png'\" b*.png").column("path")
    assert paths == ["'a.png'", "b*.png"]
