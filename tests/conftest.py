import os
import tempfile

import jax
import numpy as np
import pytest

from fkjax import compile_cache
from tests import shape_checker

shape_checker.install()
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")


def pytest_configure(config):
    """The workers and their subprocesses share compiled programs, in a folder of this run's own."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["XDG_CACHE_HOME"] = folder.name
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Two workers already fill two cores.
    compile_cache.enable()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
