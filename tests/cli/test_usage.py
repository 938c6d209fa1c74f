import re
import subprocess
import sys
from pathlib import Path

import pytest

from fkjax import recipes
from fkjax.cli import usage


def test_help_needs_no_jax_and_importing_defines_no_flag():
    program = (
        "import sys; from absl import flags; from fkjax.cli import main;"
        "main(['--help']); main(['fit', '--help']); main(['identify']);"
        "assert not {'jax', 'numpy'} & set(sys.modules) and not list(flags.FLAGS)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


@pytest.mark.parametrize("name", usage.COMMANDS)
def test_each_command_and_flag_is_in_the_help_and_the_manual(run, name):
    manual = (Path(__file__).parents[2] / "docs").glob("*.md")
    manual = "".join(page.read_text(encoding="utf-8") for page in manual)
    text = run(f"{name} --help").out
    assert name in run("--help").out and f"fkjax {name}" in manual
    assert text == run(f"help {name}").out
    for flag in usage.COMMANDS[name].define_flags():
        assert re.search(rf"  --(\[no\])?{flag}: ", text) and re.search(rf"--(no)?{flag}\b", manual)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train photos", "'train' is not a command"),
        ("fit photos", "--model is missing"),
        ("fit a b --model=m", "Wrong arguments"),
        ("identify --model=m", "Wrong arguments"),
        ("identify --model=m ''", "Wrong arguments"),
        ("evaluate photos --model=", "--model is missing"),
        ("fit photos --model=m --top=2", "Unknown command line flag 'top'"),
        ("fit photos --model=m --false_accept_rate=1", "0.01 for 1%"),
        ("fit photos --model=m --false_accept_rate=nan", "0.01 for 1%"),
        ("fit photos --model=m --recipe=best", "mrfk"),
        ("fit photos --model=m", "photos does not exist"),
        ("fit photos --model=no/m", "missing or read-only"),
        ("fit photos --model=.", "is a folder"),
        ("identify --model=m --top=0 a.png", "--top=0: 0 is not a positive"),
        ("identify --model=m a.png", "Cannot read the model m"),
        ("enroll --model=m photos", "Cannot read the model m"),
        ("fit photos --model=m --nogallery_teaches", "needs a --background"),
        ("fit photos --model=m --background=b", "'b' does not exist"),
        ("fit photos --model=m --background=. --recipe=pca", "cannot use a --background"),
        ("evaluate photos --model=m --background=.", "--background is for fitting"),
        ("compare --model=m a.png", "Wrong arguments"),
        ("embed --model=m a.png", "--out=FILE.npz"),
        ("remove --model=m", "Say whom"),
        ("explain --model=m a.png --out=a.doc", "--out is 'a.doc'"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(run, line, cause):
    result = run(line, status=1)
    assert cause in result.err and result.err.count("\n") == 1 and not result.out
    assert not any(Path().iterdir())


@pytest.mark.parametrize("name", ["fit", "evaluate"])
def test_recipe_help_lists_the_recipes(run, name):
    assert run(f"{name} --recipe=help").out.split() == list(recipes.NAMED)
