from pathlib import Path

import pytest

from fkjax.io.entries import Entry
from fkjax.io.eye_list import EyeList


def eyes_of_a(tmp_path, first_row):
    (tmp_path / "eyes.csv").write_text(f"Eyes\nname;lx;ly;rx;ry\n{first_row}\nb;10;20;30;20\n")
    return EyeList(tmp_path / "eyes.csv").attach(Entry((Path("a.png"),))).eyes


def test_other_decimals_in_the_row_settle_a_separator(tmp_path):
    assert eyes_of_a(tmp_path, "a;9.125;12.5;22;12") == (9.125, 12.5, 22, 12)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a;1.070;116;1.122;114,5", "thousands"),
        ("a;1,070;116;1,122;114", "thousands"),
        ("a;#DIV/0!;116;122;114", "four numbers"),
    ],
)
def test_a_faulty_first_row_is_named(tmp_path, row, cause):
    with pytest.raises(ValueError, match=f"line 3.*{cause}"):
        eyes_of_a(tmp_path, row)
