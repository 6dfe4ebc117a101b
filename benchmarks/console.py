"""How long the console's pages take on a pod of 10,000 versions, against one of 100 in the same run.

python -m benchmarks.console
"""

import json
import secrets
import subprocess
import time
from statistics import median

import httpx

from benchmarks.speed import ours
from benchmarks.speed.work import PROMPT
from learngate.local.daemon import environment, python
from learngate.local.home import Home
from learngate.local.throwaway import throwaway_home

SIZES = (100, 10_000)
# The report is timed as a whole command, and its audit as a call, so starting Python counts against the report.
REPORT, AUDIT = "`report`", "The audit that it contains"


def grow(home: Home, versions: int) -> ours.Pod:
    """Of every 20 versions, one is promoted and the rest are rejected."""
    pod = ours.new_pod(home.path)
    with pod.connect("agent") as agent:
        for _ in range(versions // 20):
            (parent,) = ours.promote(pod, 1)
            common = {"type": "VersionProposed", "kind": "prompt", "summary": "An idea", "parent": parent}
            agent.append([common | {"content": f"{PROMPT}Idea {secrets.token_hex(4)}.\n"} for _ in range(19)])
    return pod


def measure(home: Home, versions: int) -> dict[str, float]:
    pod = grow(home, versions)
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
    command = python("learngate", "console", "--json")
    with subprocess.Popen(command, env=environment(home), stdout=subprocess.PIPE) as console:
        try:
            link = json.loads(next(iter(console.stdout or ())))["url"]
            with httpx.Client(base_url=link.partition("?")[0], trust_env=False) as browser:
                browser.get(link)
                times = {
                    name: median(browser.get(path).raise_for_status().elapsed.total_seconds() for _ in range(9))
                    for name, path in paths.items()
                }
        finally:
            console.terminate()
    start = time.perf_counter()
    subprocess.run(
        python("learngate", "report", pod.name), env=environment(home), stdout=subprocess.DEVNULL, check=True
    )
    return times | {REPORT: time.perf_counter() - start, AUDIT: ours.audit(pod)}


def main() -> None:
    results = []
    for versions in SIZES:
        with throwaway_home() as home:
            results.append(measure(home, versions))
    small, large = results
    print(f"| Page | {SIZES[0]:,} versions | {SIZES[1]:,} versions | Ratio |\n| --- | --- | --- | --- |")
    for name in small:
        few, many = small[name] * 1000, large[name] * 1000
        print(f"| {name} | {few:,.0f} ms | {many:,.0f} ms | {many / few:.1f} |")
    print(
        f"| `report`, against its audit | {small[REPORT] / small[AUDIT]:.1f} | {large[REPORT] / large[AUDIT]:.1f} | |"
    )


if __name__ == "__main__":
    main()
