"""What the cache costs and saves on the examples whose compilers only strace can watch.

python benchmarks/watching.py [--rounds 3] [--jobs 2] [triton] [clang]
"""

import argparse
import shutil
from pathlib import Path

from workload import Cost, folder

EXAMPLES = Path(__file__).parent.parent / "examples"
PROJECTS = ["triton", "clang"]


def measure(name: str, rounds: int, jobs: str) -> None:
    with folder() as project:
        shutil.copytree(
            EXAMPLES / name,
            project.root,
            ignore=shutil.ignore_patterns(".golden"),
            dirs_exist_ok=True,
        )
        project.run("check-golden")  # It builds the example's environment, which is not timed.
        costs: dict[str, list[Cost]] = {"no cache": [], "cold": [], "warm": []}
        for _ in range(rounds):
            shutil.rmtree(project.root / ".golden/cache", ignore_errors=True)
            for way, options in (("no cache", ["--no-cache"]), ("cold", []), ("warm", ["--why"])):
                costs[way].append(project.run("check-golden", "-j", jobs, *options))
    if " ran: " in costs["warm"][-1].out:
        raise SystemExit(f"{name} was not cached:\n{costs['warm'][-1].out}")
    for way, each in costs.items():
        wall, cpu = min(cost.wall for cost in each), min(cost.cpu for cost in each)
        print(f"{name:7} {way:9} {wall:6.2f} s {cpu:6.2f} s of CPU")
    best = {way: min(cost.wall for cost in each) for way, each in costs.items()}
    print(f"{name:7} cold / no cache {best['cold'] / best['no cache']:6.2f}")
    print(f"{name:7} cold / warm     {best['cold'] / best['warm']:6.2f}   target: at least 10")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", default=PROJECTS)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the best of these")
    parser.add_argument("--jobs", default="2")
    options = parser.parse_args()
    for name in options.examples:
        measure(name, options.rounds, options.jobs)


if __name__ == "__main__":
    main()
