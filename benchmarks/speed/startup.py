"""How long a new process takes to be of use."""

import subprocess
import sys
import time
from functools import partial
from statistics import median

from benchmarks.speed.figures import Measures, Row

_BASE = "importing pymongo and pydantic"

ROWS = [
    Row("`learngate --help`", "help", _BASE, "ms", 1.5, at_most=True),
    Row("`import learngate`", "import", _BASE, "ms", 1.5, at_most=True),
]


def measures() -> Measures:
    return {
        "help": partial(_milliseconds, "-m", "learngate", "--help"),
        "import": partial(_milliseconds, "-c", "import learngate"),
        _BASE: partial(_milliseconds, "-c", "import pymongo, pydantic"),
    }


def _milliseconds(*arguments: str) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-P", *arguments], check=True, stdout=subprocess.DEVNULL)
        times.append((time.perf_counter() - start) * 1000)
    return median(times)
