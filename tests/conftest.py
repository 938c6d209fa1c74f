import os
import tempfile

import numpy as np
import pytest

from fkjax import compile_cache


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
