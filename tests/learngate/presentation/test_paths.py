"""The paths that a change to a JSON content touches."""

import pytest

from learngate.presentation.explanation import difference

USER = {"role": "user", "content": "Hi."}


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ({"a": {"b": 1, "c": 1}}, {"a": {"b": 1, "c": True}}, ["a.c changed from 1 to true"]),
        ({"a.b": 1, "a": {}}, {"a": {"b": "1"}}, ['a.b added: "1"', '["a.b"] removed: 1']),
        ({"a": [1, 2, 3]}, {"a": [1, 9, 2, 3]}, ["a[1] added: 9"]),
        ([{"x": [{"y": 0}]}], [{"x": [{"y": None}]}], ["[0].x[0].y changed from 0 to null"]),
        ({"a": "long " * 20}, {"a": "short"}, ["a changed"]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ("A text.", "Another.", []),
        (None, {"a": 1}, []),
        (
            {"messages": [USER], "tools": [{"max": 1}]},
            {"messages": [USER | {"content": "Hello."}], "tools": [{"max": 2}]},
            ["tools[0].max changed from 1 to 2"],
        ),
    ],
)
def test_each_change_is_named_by_its_whole_path(old, new, named):
    assert [f"{each['path']} {each['change']}" for each in difference(old, new, "json")["paths"]] == named


@pytest.mark.parametrize(("changes", "more"), [(50, False), (51, True)])
def test_a_list_of_paths_that_is_cut_says_so(changes, more):
    found = difference([0] * changes, [1] * changes, "json")
    assert (len(found["paths"]), found["more_paths"]) == (50, more)
