import subprocess
import sys

import pytest

PROGRAM = """
import multiprocessing, sys
import fkjax

data = fkjax.load_sample()

def fit():
    return fkjax.fit(data.images[:20:5], data.labels[:20:5], recipe=fkjax.recipes.pca())

def answer(model):
    return str(fkjax.predict(model or fit(), data.images[11:12])[0])

def criterion_map(model):
    return fkjax.criterion_map(data.images[:20], data.labels[:20], (16, 16), 2e3).max().item()

def ask(method, model, work=answer):
    with multiprocessing.get_context(method).Pool(1) as pool:
        try:
            print(pool.apply_async(work, [model]).get(120))
        except RuntimeError as error:
            print(error)

if __name__ == "__main__":
    fkjax.recipes  # JAX is imported, but has not started.
    ask("fork", None)
    model = fit()
    ask("fork", model)
    ask("fork", None, criterion_map)
    ask("spawn", model)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_only_a_fork_after_jax_has_started_is_refused(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, tmp_path / "program.py"], capture_output=True, text=True)
    early, late, mapped, spawned = done.stdout.splitlines()
    assert early == spawned == "s10"
    assert 'get_context("spawn")' in late and mapped == late
