"""Grades a detector that warns two people who edit the same file. The cases are made up."""

import pytest


def warns(detector: dict[str, int], lines_apart: int) -> bool:
    return lines_apart <= detector["max_lines_apart"]


def test_edits_to_the_same_line_are_flagged(detector: dict[str, int]) -> None:
    assert warns(detector, 0)


@pytest.mark.parametrize("lines_apart", range(1, 13))
def test_edits_to_one_function_are_flagged(detector: dict[str, int], lines_apart: int) -> None:
    assert warns(detector, lines_apart)


@pytest.mark.parametrize("lines_apart", range(20, 260, 20))
def test_distant_edits_are_left_alone(detector: dict[str, int], lines_apart: int) -> None:
    assert not warns(detector, lines_apart)
