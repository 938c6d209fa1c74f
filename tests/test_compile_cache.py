import os
import subprocess
import sys

PROGRAM = """
import jax
from fkjax import compile_cache
compile_cache.enable()
print(jax.jit(lambda x: x + 1)(1))
"""


def run(**variables):
    clean = {name: value for name, value in os.environ.items() if "_CACHE" not in name}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=clean | variables, capture_output=True, text=True
    )
    assert result.stdout == "2\n" and "Warning" not in result.stderr, result.stderr


def test_the_cache_is_private(tmp_path):
    run(XDG_CACHE_HOME=str(tmp_path))
    assert (tmp_path / "fkjax").stat().st_mode & 0o777 == 0o700
    assert any((tmp_path / "fkjax").iterdir())


def test_the_users_own_folder_wins(tmp_path):
    run(XDG_CACHE_HOME=str(tmp_path), JAX_COMPILATION_CACHE_DIR=str(tmp_path / "own"))
    assert [folder.name for folder in tmp_path.iterdir()] == ["own"]


def test_a_folder_that_cannot_be_made_is_harmless(tmp_path):
    (tmp_path / "file").touch()
    run(XDG_CACHE_HOME=str(tmp_path / "file"))
