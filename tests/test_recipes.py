import json

import numpy as np
import pytest

from fkjax import recipes
from fkjax.recognition.maps import Given, Intensity
from fkjax.recognition.metric import Metric
from fkjax.recognition.parts import Part
from fkjax.savable import from_plain, to_plain
from tests import reference
from tests.recognition.people import uncalibrated


@pytest.mark.parametrize("name", recipes.NAMED)
def test_every_named_recipe_is_frozen_plain_data(name):
    recipe = recipes.NAMED[name]()
    restored = from_plain(json.loads(json.dumps(to_plain(recipe))), {})
    assert restored == recipe and hash(restored) == hash(recipe)


def test_the_thesiss_recipes_have_its_names_and_the_windows_of_table_5_1():
    assert recipes.mrfk(levels=(1, 2), features=8).name == "MRFK8-12"
    assert recipes.hmrfk(levels=[2, 1], whole=2, features=8).name == "HMRFK8-12h2"
    for config, windows in reference.TABLE_5_1.items():
        assert [part.window for part in recipes.mrfk((1, 2, 3), config=config).parts] == windows


def test_an_array_is_added_as_a_kernel_only_once():
    recipe = recipes.with_arrays(recipes.default(), ["embeddings"])
    assert [part.map for part in recipe.parts].count(Given("embeddings")) == 1
    assert recipes.with_arrays(recipe, ["embeddings"]) == recipe


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (recipes.mrfk, {"levels": ()}, "levels must be"),
        (recipes.mrfk, {"levels": (1, 1)}, "levels must be"),
        (recipes.mrfk, {"levels": (1, 4)}, "levels must be"),
        (recipes.mrfk, {"levels": 2}, "levels must be"),
        (recipes.mrfk, {"features": 0}, "features must be"),
        (recipes.mrfk, {"features": 2.5}, "whole numbers"),
        (recipes.mrfk, {"config": 4}, "config must be"),
        (recipes.mrfk, {"batch_size": 1}, "batch_size must be"),
        (recipes.mrfk, {"overlap": 75}, "overlap must"),
        (recipes.hmrfk, {"whole": 0}, "level must be"),
        (recipes.single_resolution, {"level": 0}, "levels must be"),
        (recipes.single_resolution, {"window": 8}, "window must be"),
        (recipes.default, {"bandwidth": np.nan}, "bandwidth must be"),
        (recipes.default, {"warp": -1}, "cannot be negative"),
        (recipes.default, {"smears": (0, np.nan)}, "smears must be"),
        (recipes.default, {"batch_size": 4, "discriminant": Metric()}, "takes no batch_size"),
        (recipes.default, {"parts": ()}, "needs a part"),
    ],
)
def test_refuses_impossible_settings(make, options, message):
    with pytest.raises(ValueError, match=message):
        make(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": 2}, "needs a window"),
        ({"whole": -1.0}, "negative"),
        ({"whole": np.nan}, "finite"),
        ({"window": (4, 4), "features": 2, "stride": 0}, "stride"),
        ({"window": (4, 4), "features": 2, "corners": [(0, 0)]}, "takes no corners"),
        ({"whole": 1.0, "kernel": "cubic"}, "kernel must be"),
    ],
)
def test_refuses_an_impossible_part(options, message):
    with pytest.raises(ValueError, match=message):
        Part(Intensity(), **options)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (recipes.single_resolution(level=1, window=(24, 32)), "fit its 22x18 image"),
        (recipes.gda(parts=[Part(Intensity(1), (8, 8), corners=[(15, 0)])]), "outside"),
        (recipes.mrfk(search="backward"), "search must be one of"),
    ],
)
def test_fit_refuses_a_recipe_that_cannot_run(recipe, message):
    with pytest.raises(ValueError, match=message):
        uncalibrated(recipe)
