"""Every jitted stage exports for CUDA and TPU, with the arguments that real fits give it."""

import functools
import importlib
import inspect
import pkgutil
import re

import jax
import numpy as np
import pytest

import fkjax
from fkjax import recipes
from fkjax.images import registration
from fkjax.recognition.discriminants import CKFD, GDA, ICA, KDA, PCA, Fisher
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.maps import Intensity, PhaseCongruency
from fkjax.recognition.parts import Part
from fkjax.recognition.sweep import sweep
from fkjax.selection import weights
from fkjax.selection.criteria import CentredAlignment, KernelCriterion, ProjectionCriterion
from fkjax.selection.windows import select_windows
from tests.lowering import assert_portable
from tests.recognition.people import LABELS, RECIPES, probes, training

# The tests of these export them.
ELSEWHERE = re.compile(
    r"fkjax\.(modular|subspaces|images\.(align|degrade|flow|wavelets)|kernels\.functions"
    r"|recognition\.personal|parallel)"
)


def jitted_names():
    """Yields (module or class, attribute) for every name of a jitted function."""
    for found in pkgutil.walk_packages(fkjax.__path__, "fkjax."):
        if found.name != "fkjax.__main__":
            module = importlib.import_module(found.name)
            classes = [c for c in vars(module).values() if inspect.isclass(c)]
            for owner in (module, *(c for c in classes if c.__module__ == found.name)):
                for name, value in vars(owner).items():
                    if isinstance(value, jax.stages.Wrapped) and not inspect.isclass(value):
                        yield owner, name


def fit_and_score(recipe, images):
    return fkjax.apply(fkjax.learn(recipe, images, LABELS), images)


def whole_fits():
    """Yields the text of whole fits as programs. models/test_pure.py exports the named recipes."""
    for recipe in RECIPES.values():
        yield str(jax.make_jaxpr(functools.partial(fit_and_score, recipe))(training()))
    parts = Part(Intensity(1), (12, 16), features=2, stride=4), Part(PhaseCongruency(), whole=1.0)
    kinds = KDA(), GDA(), CKFD(), PCA(), Fisher(), ICA(architecture=1), ICA(architecture=2)

    def with_each(images):
        mixed = (FaceKernel("any", parts, discriminant=kind) for kind in kinds)
        return [fit_and_score(recipe, images) for recipe in mixed]

    assert_portable(with_each, training())
    yield str(jax.make_jaxpr(with_each)(training()))


def use_the_library():
    """Runs what no whole fit reaches."""
    list(sweep([recipes.mrfk(batch_size=4)], training(), LABELS, probes()))
    weights.alignment_weights(np.ones((2, 12, 12), np.float32), np.arange(12) % 4, classes=4)
    weights.held_out_weights(np.ones((2, 12, 12), np.float32), np.arange(12) % 4, classes=4)
    options = {"classes": 4, "shares": np.ones(2, np.float32), "ridges": np.ones(2, np.float32)}
    weights.cosine_weights(
        np.ones((2, 12, 12), np.float32), *np.divmod(np.arange(12), 3), **options
    )
    registration.register(np.zeros((2, 6, 6, 1), np.float32), np.zeros((1, 9, 8), np.float32))
    fkjax.criterion_map(np.zeros((12, 7, 6), np.float32), np.arange(12) % 4, (3, 4), 1.0)


def test_every_jitted_stage_is_portable(monkeypatch):
    stages, calls = set(), {}

    def recording(stage):
        def record(*arguments, **options):
            leaves, tree = jax.tree.flatten((arguments, options))
            if not any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
                settings = tuple(x for x in leaves if not isinstance(x, float) and not np.ndim(x))
                calls[stage, tree, repr(settings)] = leaves
            return stage(*arguments, **options)

        return functools.wraps(stage, updated=())(record)

    with monkeypatch.context() as patch:
        for owner, name in list(jitted_names()):
            stage = vars(owner)[name]
            if stage.__module__.startswith("fkjax") and not ELSEWHERE.match(stage.__module__):
                stages.add(stage.__name__)
            patch.setattr(owner, name, recording(stage))
        use_the_library()

    for (stage, tree, _), leaves in calls.items():
        arrays = {i: leaf for i, leaf in enumerate(leaves) if hasattr(leaf, "shape")}

        def call(arrays, stage=stage, tree=tree, leaves=leaves):
            arguments, options = tree.unflatten((dict(enumerate(leaves)) | arrays).values())
            return stage(*arguments, **options)

        assert_portable(call, arrays)
        stages -= set(re.findall(r"name=(\w+)", str(jax.make_jaxpr(call)(arrays))))
    stages -= set(re.findall(r"name=(\w+)", " ".join(whole_fits())))
    assert not stages, "use_the_library must reach these too"


@pytest.mark.parametrize(
    "criterion", [KernelCriterion(), ProjectionCriterion(), CentredAlignment()], ids=str
)
def test_the_search_is_portable_with_an_accelerators_tiles(monkeypatch, criterion):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    select = functools.partial(
        select_windows, classes=3, window=(2, 2), size=3, criterion=criterion
    )
    assert_portable(select, np.zeros((300, 3, 3, 2), np.float32), np.arange(300) % 3, 1.0)
