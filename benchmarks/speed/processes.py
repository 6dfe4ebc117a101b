"""What other processes use: processor time and memory."""

import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from learngate.local.daemon import environment, python
from learngate.local.home import Home


def cpu_seconds(pids: Mapping[str, int]) -> dict[str, float]:
    """The user and system time of each process so far, by name. The system counts it in steps of about 10 ms."""
    return {name: sum(psutil.Process(pid).cpu_times()[:2]) for name, pid in pids.items()}


def cpu_since(before: Mapping[str, float], pids: Mapping[str, int]) -> dict[str, float]:
    return {name: now - before[name] for name, now in cpu_seconds(pids).items()}


def peak(pid: int) -> float:
    """Megabytes resident: on Linux the most so far, and elsewhere now. 0 once the process has ended."""
    try:
        if sys.platform != "linux":
            return psutil.Process(pid).memory_info().rss / 1e6
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return sum(int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM"))
    except (OSError, psutil.Error):
        return 0.0


def run_command(home: Home, *arguments: str) -> tuple[float, float]:
    """Run a learngate command. Returns its seconds, and the peak megabytes of the largest of its processes."""
    start, most = time.perf_counter(), 0.0
    with subprocess.Popen(python("learngate", *arguments), env=environment(home), stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                most = max(most, peak(child.pid), *(peak(each.pid) for each in psutil.Process(child.pid).children()))
            time.sleep(0.05)
    assert child.returncode == 0
    return time.perf_counter() - start, most
