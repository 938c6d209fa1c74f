import csv

import pytest

from fkjax import tables

FORMULAS = ["=1+1", "+1", "-A1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "'=1"]
HARMLESS = ["Zoë", "007", "a,b", 'a"b', "a\n=1", "a\r=1", "'t Hooft", "a=b"]


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    rows = [[name, -0.5, None] for name in FORMULAS + HARMLESS]
    tables.write_csv(tmp_path / "t.csv", ["label", "score", "empty"], rows)
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as stream:
        _, *read = csv.reader(stream)
    assert read == [[name, "-0.5", ""] for name in [f"'{f}" for f in FORMULAS] + HARMLESS]
    assert [tables.as_given(cells[0]) for cells in read] == FORMULAS + HARMLESS


def test_a_failed_write_keeps_the_old_table(tmp_path):
    tables.write_csv(tmp_path / "t.csv", ["a"], [[1]])
    with pytest.raises(TypeError):
        tables.write_csv(tmp_path / "t.csv", ["a"], [[2], None])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["a\n1\n"]
