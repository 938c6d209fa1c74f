import inspect

import numpy as np
import pytest
from absl import flags

from fkjax import data_flags, flagfiles
from fkjax.io.dataset import load_dataset
from fkjax.io.layouts import LAYOUTS


def load(path, *arguments):
    values = flags.FlagValues()
    data_flags.define(values)
    flagfiles.parse(values, arguments)
    return data_flags.load(values, path)


def test_every_keyword_of_load_dataset_has_its_flag():
    keywords = set(inspect.signature(load_dataset).parameters)
    values = flags.FlagValues()
    data_flags.define(values)
    assert tuple(values["layout"].parser.enum_values) == LAYOUTS
    assert keywords ^ set(values) == {"path", "preprocessing", "progress"}


def test_sizes_are_rows_by_columns(tmp_path, rng):
    file = str(tmp_path / "flat.npz")
    np.savez(file, images=rng.random((2, 24)), labels=[1, 2])
    assert load(file, "--image_shape=6x4").images.shape == (2, 6, 4)
    assert load(file, "--image_shape=6,4", "--size=3x2").images.shape == (2, 3, 2)
    with pytest.raises(ValueError, match="--size=88: give rows"):
        load(file, "--size=88")


def test_the_sample_takes_no_reading_flags():
    assert len(load(None).images) == 400
    with pytest.raises(ValueError, match="--detect says how to read --data"):
        load(None, "--detect")
    with pytest.raises(ValueError, match="empty"):
        load("")
