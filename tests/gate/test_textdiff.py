from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from learngate.gate.textdiff import is_one_run, word_diff

lines = st.lists(st.sampled_from(["", "a", "b", "c"]), min_size=1, max_size=6)
texts = st.text("ab \n語😀", max_size=30)
# Each of these characters is a word, so a naive twin needs no tokeniser.
words = st.text("日本語", max_size=14)


def naive_one_run(old, new):
    """Whether some run of lines can give way to lines that are all new to it."""
    for start in range(min(len(old), len(new)) + 1):
        for end in range(min(len(old), len(new)) - start + 1):
            i, j = len(old) - end, len(new) - end
            if old[:start] == new[:start] and old[i:] == new[j:] and not set(old[start:i]) & set(new[start:j]):
                return True
    return False


@cache
def naive_edits(old, new):
    if not old or not new:
        return len(old) + len(new)
    if old[0] == new[0]:
        return naive_edits(old[1:], new[1:])
    return 1 + min(naive_edits(old[1:], new), naive_edits(old, new[1:]))


def without(side, pieces):
    return "".join(piece.text for piece in pieces if piece.side != side)


@given(lines, lines)
def test_one_run_agrees_with_its_naive_twin(old, new):
    assert is_one_run("\n".join(old), "\n".join(new)) == naive_one_run(old, new)


@given(texts, texts)
def test_the_pieces_spell_both_texts(old, new):
    pieces = word_diff(old, new, 100)
    assert (without("added", pieces), without("removed", pieces)) == (old, new)


@given(words, words)
def test_the_edit_is_a_shortest_one_and_fits_a_budget_of_its_size(old, new):
    pieces = word_diff(old, new, naive_edits(old, new))
    assert sum(len(piece.text) for piece in pieces if piece.side != "same") == naive_edits(old, new)


def test_a_space_between_rewritten_words_does_not_survive():
    pieces = word_diff("Be very brief now", "Be quite long now", 100)
    assert [piece for piece in pieces if piece.side != "same"] == [("removed", "very brief"), ("added", "quite long")]


@pytest.mark.parametrize("unit", ["a ", "a b ", "語"])
def test_two_small_edits_are_found_at_the_ends_of_a_long_repetitive_text(unit):
    middle = unit * (256 * 1024 // len(unit.encode()))
    pieces = word_diff(f"x {middle} x", f"y {middle} y", 500)
    assert [piece.text for piece in pieces if piece.side != "same"] == ["x", "y", "x", "y"]


def test_a_long_rewrite_is_given_up():
    assert word_diff("a " * 131_072, "b " * 131_072, 500) is None
