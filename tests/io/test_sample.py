import numpy as np

from fkjax.io.sample import load_sample


def test_orl_is_whole_and_no_row_is_shifted():
    data = load_sample()
    assert data.images.shape == (400, 112, 92)
    assert data.labels.tolist() == sorted(f"s{n}" for n in range(1, 41) for _ in range(10))
    for name in ("s8/10.pgm", "s9/8.pgm"):
        (image,) = data.images[[path.replace("\\", "/").endswith(name) for path in data.paths]]
        assert np.any((image.ravel()[:-1] == 13) & (image.ravel()[1:] == 10))
