"""Hands the suite the detector under test, which `learngate verify` supplies as a file."""

import json
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--detector", type=Path, default=Path(__file__).parent / "baseline.json", help="a JSON file")


@pytest.fixture(scope="session")
def detector(request: pytest.FixtureRequest) -> dict[str, int]:
    thresholds: dict[str, int] = json.loads(request.config.getoption("--detector").read_text(encoding="utf-8"))
    return thresholds
