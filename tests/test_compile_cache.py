import os
import subprocess
import sys

PROGRAM = """
import warnings
import jax
from fkjax import compile_cache
compile_cache.MAX_BYTES = 250_000
compile_cache.enable()
warnings.warn("Of something else")
print(jax.jit(lambda x: x + 1)(1))
"""


def run(**variables):
    clean = {name: value for name, value in os.environ.items() if "_CACHE" not in name}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=clean | variables, capture_output=True, text=True
    )
    assert result.stdout == "2\n" and result.stderr.count("Warning") == 1, result.stderr
    assert "Of something else" in result.stderr


def test_the_cache_is_private(tmp_path):
    run(XDG_CACHE_HOME=str(tmp_path))
    assert (tmp_path / "fkjax").stat().st_mode & 0o777 == 0o700
    assert any((tmp_path / "fkjax").iterdir())


def test_the_users_own_folder_wins(tmp_path):
    (tmp_path / "own").mkdir()
    (large := tmp_path / "own" / "large-cache").write_bytes(bytes(300_000))
    run(XDG_CACHE_HOME=str(tmp_path), JAX_COMPILATION_CACHE_DIR=str(tmp_path / "own"))
    assert [folder.name for folder in tmp_path.iterdir()] == ["own"] and large.exists()


def test_a_folder_that_cannot_be_made_is_harmless(tmp_path):
    (tmp_path / "file").touch()
    run(XDG_CACHE_HOME=str(tmp_path / "file"))


def test_a_damaged_entry_is_replaced_and_then_used(tmp_path):
    run(XDG_CACHE_HOME=str(tmp_path))
    (entry,) = tmp_path.glob("fkjax/*lambda*")
    whole = entry.read_bytes()
    (other := entry.with_name("jit_other-0-cache")).touch()
    for damaged in whole[: len(whole) // 2], whole[:50] + bytes(9) + whole[59:]:
        entry.write_bytes(damaged)
        run(XDG_CACHE_HOME=str(tmp_path))
        assert entry.read_bytes() != damaged
    written = entry.stat().st_mtime_ns
    run(XDG_CACHE_HOME=str(tmp_path), JAX_RAISE_PERSISTENT_CACHE_ERRORS="1")
    assert entry.stat().st_mtime_ns == written and other.exists()


def test_the_entries_used_longest_ago_go_when_the_cache_is_full(tmp_path):
    (tmp_path / "fkjax").mkdir()
    for name, used in {"a": 3, "b": 1, "c": 4, "d": 2}.items():
        (entry := tmp_path / "fkjax" / f"{name}-cache").write_bytes(bytes(100_000))
        os.utime(entry, (used, 1))
    run(XDG_CACHE_HOME=str(tmp_path))
    assert sorted(entry.name[:3] for entry in tmp_path.glob("fkjax/*")) == ["a-c", "c-c", "jit"]
