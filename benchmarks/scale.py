"""Time and the coordinator's peak memory, up to 100,000 cases. The emitter is trivial, so the cost is ours.

python benchmarks/scale.py [--scale 0.1]

No two cases have the same text, so none is canonicalized or diffed in place of another.
"""

import argparse
import sys
from functools import partial

from workload import BLESS, TINY_COMPILER, Cost, Folder, folder

# The command in a process that then reports its own peak, without its workers'.
MEASURED = """import atexit, resource, sys, harness.cli
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
del sys.argv[0]
getattr(harness.cli, sys.argv[0].replace("-", "_"))()
"""
POINTS = 67


def measure(project: Folder, cases: int, name: str, *argv: str, status: int = 0) -> Cost:
    cost = project.run(sys.executable, "-c", MEASURED, *argv, status=status)
    print(
        f"{cases:7,} cases  {name:11} {cost.wall:6.1f} s {cost.cpu:6.1f} s of CPU "
        f"{cost.wall / cases * 1e6:5.0f} us a case {int(cost.out.split()[-1]) >> 10:4} MB",
        flush=True,
    )
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of 100,000 cases")
    largest = 100 * parser.parse_args().scale
    for families in sorted({max(1, round(largest / 4)), max(1, round(largest))}):
        cases = families * POINTS * 15
        with folder() as project:
            project.use_no_toolchains()
            project.generate(families, POINTS, TINY_COMPILER)
            row = partial(measure, project, cases)
            row("rebless", *BLESS)
            row("no cache", "check-golden", "--no-cache")
            cold = row("cold", "check-golden")
            row("warm, JSON", "check-golden", "--json", "report.json")
            project.edit("compiler.py", "add nsw", "add")
            drifted = row("all drifted", "check-golden", "--evidence", "none", status=1)
            print(
                f"All drifted is {drifted.wall / cold.wall:.1f}x a cold check, "
                f"and {drifted.cpu / cold.cpu:.1f}x its CPU. The target is 4x."
            )


if __name__ == "__main__":
    main()
