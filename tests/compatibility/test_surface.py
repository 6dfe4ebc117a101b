from tests.compatibility.surface import SNAPSHOT, surface


def test_nothing_that_was_released_is_gone_or_changed():
    assert sorted(set(SNAPSHOT.read_text().splitlines()) - surface()) == []


def test_nothing_becomes_public_by_accident():
    assert sorted(surface() - set(SNAPSHOT.read_text().splitlines())) == [], "run python -m tests.compatibility.surface"
