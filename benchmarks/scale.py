"""Time and the coordinator's peak memory, up to 100,000 cases. The emitter is trivial, so the cost is ours.

python benchmarks/scale.py [--scale 0.1]
"""

import argparse
import sys

from workload import BLESS, TINY_COMPILER, folder

# The command in a process that then reports its own peak, without its workers'.
MEASURED = """import atexit, resource, sys, harness.cli
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
del sys.argv[0]
getattr(harness.cli, sys.argv[0].replace("-", "_"))()
"""
POINTS = 67


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of 100,000 cases")
    largest = 100 * parser.parse_args().scale
    for families in sorted({max(1, round(largest / 4)), max(1, round(largest))}):
        cases = families * POINTS * 15
        with folder() as project:
            project.generate(families, POINTS, TINY_COMPILER)
            for name, argv in {
                "rebless": BLESS,
                "no cache": ("check-golden", "--no-cache"),
                "cold": ("check-golden",),
                "warm, JSON": ("check-golden", "--json", "report.json"),
            }.items():
                cost = project.run(sys.executable, "-c", MEASURED, *argv)
                print(
                    f"{cases:7,} cases  {name:10} {cost.wall:6.1f} s {cost.cpu:6.1f} s of CPU "
                    f"{cost.wall / cases * 1e6:5.0f} us a case {int(cost.out.split()[-1]) >> 10:4} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
