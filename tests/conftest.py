import gc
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

# Most of the tests' time is compilation, which these halve. If XLA_FLAGS is set, even to nothing,
# the tests compile as it says.
QUICK_COMPILATION = [
    "--xla_backend_optimization_level=1",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
]
if jax.__version_info__ < (0, 11):  # XLA aborts at a flag that it no longer knows.
    QUICK_COMPILATION.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_COMPILATION))

# Level 0 compiles in under half that time, but its programs run three times as long. It suits the
# tests whose names start so, which run small programs once and share few with other tests.
UNOPTIMISED = (
    "tests/experiments/test_benchmark.py",
    "tests/experiments/test_spoiled_probes.py",
    "tests/experiments/test_window_studies.py",
    "tests/images/",
    "tests/kernels/",
    "tests/models/test_pure.py",
    "tests/modular/",
    "tests/selection/",
    "tests/subspaces/",
    "tests/test_docs.py",
)


def pytest_configure(config):
    """The workers and their subprocesses share compiled programs, in a folder of this run's own."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["XDG_CACHE_HOME"] = folder.name
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Two workers already fill two cores.
    compile_cache.enable()


def pytest_collection_finish():
    """Tracing makes many objects that live on in JAX's caches, so look for garbage less often."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


def pytest_runtest_setup(item):
    from fkjax.models import programs  # Only now, so that the shape checker sees its imports.

    programs._sizes.clear()  # Or one test's relearning would make another's compile anew.
    quick = " ".join(QUICK_COMPILATION) in os.environ["XLA_FLAGS"]
    jax.config.update(
        "jax_disable_most_optimizations", quick and item.nodeid.startswith(UNOPTIMISED)
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)
