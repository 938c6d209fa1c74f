import dataclasses

import numpy as np
import pytest

from fkjax.io.dataset import Dataset
from fkjax.io.pairs import load_pairs

FILES = {"Ann_Lee": (1, 2, 10), "Bo": (3, 1), "Cy_2nd": (1, 2), "Di": (1,)}
NAMED = [(name, number) for name, numbers in FILES.items() for number in numbers]
DATA = Dataset(
    np.zeros((len(NAMED), 2, 2)),
    np.array([name for name, _ in NAMED]),
    tuple(f"set7/{name}/{name}_{number:04}.jpg" for name, number in NAMED),
)
TEXT = "2\t1\nAnn_Lee\t1\t10\nAnn_Lee\t2\tBo\t1\nCy_2nd\t1\t2\nCy_2nd\t2\tDi\t1\n"


@pytest.fixture
def load(tmp_path):
    def of_text(text, data=DATA):
        (tmp_path / "pairs.txt").write_bytes(text.encode())
        return load_pairs(tmp_path / "pairs.txt", data)

    return of_text


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r").rstrip(),
        TEXT.replace("\t", "   ").replace("\n", " \n\n"),
        TEXT.replace("\t", " ", 2),
        TEXT.replace("\t", ",").replace("\n", ",\n").replace("Bo", '"Bo"').replace("10", "10.0"),
        TEXT.replace("_", " "),
        "# My pairs\n" + TEXT,
    ],
)
def test_images_are_found_by_the_number_in_their_names(text, load):
    pairs = load(text)
    assert pairs.images.tolist() == [[0, 2], [1, 4], [5, 6], [6, 7]]
    assert pairs.same.tolist() == [True, False, True, False]
    assert pairs.folds.tolist() == [0, 0, 1, 1]


def test_a_header_of_one_number_is_one_fold(load):
    pairs = load("2\nBo 1 3\nCy_2nd 1 2\nBo 3 Di 1\nDi 1 Ann_Lee 1\n")
    assert pairs.images.tolist() == [[4, 3], [5, 6], [3, 7], [7, 0]]
    assert pairs.same.tolist() == [True, True, False, False] and not pairs.folds.any()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (TEXT, "\n", "is empty"),
        ("2\t1\n", "", "line 1 should be the header"),
        ("2\t1\n", "0\t1\n", "line 1 should be the header"),
        ("2\t1\n", "3\t1\n", "line 5 ends the file after 4 pairs, but the header announces 6"),
        ("2\t1\n", "1\t1\n", "line 4 is past the 2 pairs"),
        ("Ann_Lee\t2\tBo\t1\n", "\n", "line 4 should show two people"),
        ("Bo\t1", "Ann_Lee\t1", "line 3 should show two people"),
        ("\t10", "\tten", "line 2 should be 'name number number' or"),
        ("\t10", "\t1", "line 2 pairs an image with itself"),
        ("Di", "Ed", "line 5: the data has nobody named 'Ed'"),
        ("Bo\t1", "Bo\t2", "line 3: the data has no image 2 of Bo.*Bo_0002"),
    ],
)
def test_a_fault_names_its_line(old, new, cause, load):
    with pytest.raises(ValueError, match=cause):
        load(TEXT.replace(old, new, 1))


def test_an_image_that_was_left_out_or_is_there_twice(load):
    data = dataclasses.replace(DATA, left_out={"set7/Bo/Bo_0002.jpg": "Bo"})
    with pytest.raises(ValueError, match=r"line 3: .*Bo_0002.jpg was left out"):
        load(TEXT.replace("Bo\t1", "Bo\t2"), data)
    paths = tuple(path.replace("Bo_0003.jpg", "Bo_0001.png") for path in DATA.paths)
    with pytest.raises(ValueError, match=r"line 3: image 1 of Bo could be any of .*png, .*jpg"):
        load(TEXT, dataclasses.replace(DATA, paths=paths))
