"""How long the console's pages take on a pod of 10,000 versions, against one of 100 in the same run.

python -m benchmarks.console
"""

import json
import secrets
import time
from collections.abc import Callable
from functools import partial
from statistics import mean, median
from subprocess import DEVNULL, PIPE, run
from typing import NamedTuple

import httpx
import psutil

from benchmarks.speed import ours
from benchmarks.speed.work import PROMPT
from learngate.local import database, pids
from learngate.local.daemon import environment, python
from learngate.local.home import Home
from learngate.local.throwaway import throwaway_home

SIZES = (100, 10_000)
# The report is timed as a whole command, and its audit as a call, so starting Python counts against the report.
REPORT, AUDIT = "`report`", "The audit that it contains"


class Timing(NamedTuple):
    """Seconds on the clock, and seconds of the processor."""

    seconds: float
    cpu: float


def grow(home: Home, versions: int) -> ours.Pod:
    """Of every 20 versions, one is promoted and the rest are rejected."""
    pod = ours.new_pod(home.path)
    with pod.connect("agent") as agent:
        for _ in range(versions // 20):
            (parent,) = ours.promote(pod, 1)
            common = {"type": "VersionProposed", "kind": "prompt", "summary": "An idea", "parent": parent}
            agent.append([common | {"content": f"{PROMPT}Idea {secrets.token_hex(4)}.\n"} for _ in range(19)])
    return pod


def timed(work: Callable[[], object], *helpers: psutil.Process) -> Timing:
    """The processor's time is that of this process, of the children that it waited for, and of `helpers`."""

    def used() -> float:
        return sum(sum(each.cpu_times()[:4]) for each in (psutil.Process(), *helpers))

    cpu, start = used(), time.perf_counter()
    work()
    return Timing(time.perf_counter() - start, used() - cpu)


def page_times(home: Home, pod: ours.Pod, mongod: psutil.Process) -> dict[str, Timing]:
    """For each page, the median time of a request, and the mean time of the processor, whose clock is coarse."""
    with pod.connect("operator") as operator:
        active, middle = operator.active("prompt").id, operator.checkpoint()["seq"] // 2
    paths = {
        "Overview": "",
        "Learning curve": f"pods/{pod.name}/learning?kind=prompt",
        "Lineage": f"pods/{pod.name}/lineage?kind=prompt",
        "Lineage, as of its middle": f"pods/{pod.name}/lineage?kind=prompt&at={middle}",
        "Version": f"pods/{pod.name}/versions/{active}",
        "Log": f"pods/{pod.name}/log",
        "Log, with a filter that finds nothing": f"pods/{pod.name}/log?type=TextErased",
    }
    times = {}
    with psutil.Popen(python("learngate", "console", "--json"), env=environment(home), stdout=PIPE) as console:
        try:
            link = json.loads(console.stdout.readline())["url"]
            with httpx.Client(base_url=link.partition("?")[0], trust_env=False, timeout=60) as browser:
                browser.get(link)
                browser.event_hooks = {"response": [httpx.Response.raise_for_status]}
                for name, path in paths.items():
                    browser.get(path)  # The first request compiles the page's templates.
                    seconds, cpu = zip(
                        *(timed(partial(browser.get, path), console, mongod) for _ in range(9)), strict=True
                    )
                    times[name] = Timing(median(seconds), mean(cpu))
        finally:
            console.terminate()
    return times


def measure(home: Home, pod: ours.Pod) -> dict[str, Timing]:
    mongod, command = pids.find(home, database.NAME), python("learngate", "report", pod.name)
    assert mongod, "the database has stopped"
    return page_times(home, pod, mongod) | {
        REPORT: timed(partial(run, command, env=environment(home), stdout=DEVNULL, check=True), mongod),
        AUDIT: timed(partial(ours.audit, pod), mongod),
    }


def main() -> None:
    results = []
    for versions in SIZES:
        with throwaway_home() as home:
            results.append(measure(home, grow(home, versions)))
    small, large = results
    print(f"| Page | {SIZES[0]:,} versions | {SIZES[1]:,} versions | Ratio | Processor time at {SIZES[1]:,} |")
    print("| --- | --- | --- | --- | --- |")
    for name in small:
        few, many, cpu = (1000 * each for each in (small[name].seconds, *large[name]))
        print(f"| {name} | {few:,.0f} ms | {many:,.0f} ms | {many / few:.1f} | {cpu:,.0f} ms |")
    few, many = (each[REPORT].seconds / each[AUDIT].seconds for each in results)
    print(f"| `report`, against its audit | {few:.1f} | {many:.1f} | | {large[REPORT].cpu / large[AUDIT].cpu:.1f} |")


if __name__ == "__main__":
    main()
