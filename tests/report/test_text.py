import csv
import io

import numpy as np
import pytest

from sonar_atr.report.text import write_csv


def written(value):
    stream = io.StringIO(newline="")
    write_csv(stream, ["a", "b"], [[value, 1]])
    stream.seek(0)
    return list(csv.reader(stream))[1][0]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "-1+A1", "@SUM(A1)", " =1", "\t1", "\r1"])
def test_formulas_become_text(text):
    assert written(text) == "'" + text


def test_a_formula_after_a_semicolon_becomes_text():
    assert written("rock;=1+1") == "rock;'=1+1"


@pytest.mark.parametrize("text", ["épave", 'a, "b"\nc', "mine-like; -3 m", "-1", "-4.25"])
def test_other_text_is_unchanged(text):
    assert written(text) == text


def test_numbers_stay_numbers_and_unknowns_are_empty():
    values = [-4.25, np.float32(-0.5), np.int64(-3), 0, None, np.nan]
    assert [written(value) for value in values] == ["-4.25", "-0.5", "-3", "0", "", ""]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_csv(tmp_path / "a.csv", ["x"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "a.csv", ["x"], ([1 / n] for n in (1, 0)))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"x\r\n1\r\n"]
