from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
import pytest

from learngate.events.errors import InvalidInput, Unavailable
from learngate.local import mongod
from learngate.local.mongod import find_mongod


def program(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o755)
    return path


async def install(prefix: Path, scratch: Path) -> None:
    program(prefix / "bin" / "mongod")


@pytest.fixture(autouse=True)
def cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A machine with no mongod, on which a download needs no network."""
    monkeypatch.delenv("LEARNGATE_MONGOD", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(mongod, "_solve_and_install", install)
    return tmp_path / "cache"


def test_the_variable_comes_before_the_path_and_the_path_before_a_download(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    on_path, chosen = program(tmp_path / "bin" / "mongod"), program(tmp_path / "mine")
    assert find_mongod() == on_path
    monkeypatch.setenv("LEARNGATE_MONGOD", str(chosen))
    assert find_mongod() == chosen


def test_a_wrong_variable_is_an_error_and_not_a_download(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LEARNGATE_MONGOD", str(tmp_path))
    with pytest.raises(InvalidInput, match="LEARNGATE_MONGOD"):
        find_mongod()


def test_many_callers_share_one_download() -> None:
    said: list[str] = []
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(find_mongod, [said.append] * 4))
    assert len(said) == 1
    assert [path.exists() for path in found] == [True]


def test_a_failed_download_leaves_nothing_and_the_next_one_works(cache: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    async def break_off(prefix: Path, scratch: Path) -> None:
        program(prefix / "bin" / "mongod")
        program(scratch / "half")
        raise RuntimeError("connection reset")

    monkeypatch.setattr(mongod, "_solve_and_install", break_off)
    with pytest.raises(Unavailable, match=r"connection reset.*LEARNGATE_MONGOD"):
        find_mongod()
    assert not [path for path in cache.iterdir() if path.is_dir()]
    monkeypatch.setattr(mongod, "_solve_and_install", install)
    assert find_mongod().exists()


def test_what_a_killed_download_left_is_not_used(cache: Path) -> None:
    program(cache / "mongodb-8.0" / "bin" / "mongod").write_text("half")
    assert find_mongod().read_text() != "half"


def test_a_cache_that_cannot_be_written_is_explained(cache: Path) -> None:
    cache.touch()
    with pytest.raises(Unavailable, match="writable"):
        find_mongod()
