"""A check after an edit to the compiler, beside a cold check and pytest-testmon with syrupy.

python benchmarks/edits.py [--scale 1] [--rounds 2] [--jobs 2]

It has 40 families and 3,000 cases. `pip install pytest-testmon` first, or that rival is left out.
"""

import argparse
import itertools
import shutil
import sys
from collections.abc import Callable
from importlib.util import find_spec

from gate import CASES, FLOOR, POINTS, STEPS, SYRUPY
from workload import ARCHS, BLESS, COMPILER, FLAVORS, PYTEST, Cost, Folder, folder

# One family in twenty reaches `special`, and none reaches `unreached`.
PASSES = """

# A comment.
def special():
    rare = 0


def unreached():
    never = 0


general = lower


def lower(name, salt, arch, flavor, n):
    if salt % 20 == 0:
        special()
    return general(name, salt, arch, flavor, n)
"""
TARGETS = (
    ("cold", "floor", "at most 1.10"),
    ("cold", "comment", "at least 20"),
    ("cold", "unreached", "at least 20"),
    ("cold", "one in twenty", "at least 8"),
    ("testmon", "one in twenty", "at least 2"),
)


def contenders(project: Folder, jobs: str) -> dict[str, Callable[[], Cost]]:
    """The order matters: a cold check fills the cache, and testmon sees the edits made before it."""
    project.run(*BLESS, "-j", jobs)
    numbers = itertools.count(1)

    def cold() -> Cost:
        shutil.rmtree(project.root / ".golden/cache", ignore_errors=True)
        return project.run("check-golden", "-j", jobs)

    def edited(text: str, addition: str, emits: bool) -> Cost:
        project.edit("compiler.py", text, text + addition.format(next(numbers)))
        cost = project.run("check-golden", "-j", jobs, "--why")
        if (" ran: " in cost.out) != emits:
            sys.exit(f"the edit of {text!r} ran the wrong families:\n{cost.out}")
        return cost

    found = {
        "floor": lambda: project.run(sys.executable, "floor.py", jobs),
        "cold": cold,
        "comment": lambda: edited("# A comment.", "\n# Line {}.", emits=False),
        "unreached": lambda: edited("never = 0", " + {}", emits=False),
        "one in twenty": lambda: edited("rare = 0", " + {}", emits=True),
    }
    if find_spec("testmon"):
        project.run(*PYTEST, "--testmon", "-n", jobs, "--dist", "loadfile", "--snapshot-update")
        # Starting xdist would take longer than the few tests that are selected.
        found["testmon"] = lambda: project.run(*PYTEST, "--testmon")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of the 40 families")
    parser.add_argument("--rounds", type=int, default=2, help="each figure is the best of these")
    parser.add_argument("--jobs", default="2")
    options = parser.parse_args()
    with folder() as project:
        compiler = COMPILER.format(steps=STEPS) + PASSES
        names = project.generate(max(1, round(40 * options.scale)), POINTS, compiler)
        project.write("cases.py", CASES.format(names=names, archs=ARCHS, flavors=FLAVORS, points=POINTS))
        project.write("floor.py", FLOOR)
        for salt, name in enumerate(names):
            project.write(f"test_{name}.py", SYRUPY.format(salt=salt))
        ways = contenders(project, options.jobs)
        rounds = [{name: run() for name, run in ways.items()} for _ in range(options.rounds)]

    print(f"{len(names)} families, {len(names) * POINTS * 15:,} cases\n")
    wall = {name: min(each[name].wall for each in rounds) for name in ways}
    for name in ways:
        print(f"{name:14} {wall[name]:7.2f} s {min(each[name].cpu for each in rounds):7.2f} s of CPU")
    print(
        f"testmon: {rounds[-1]['testmon'].out.splitlines()[-1] if 'testmon' in ways else 'not installed'}\n"
    )
    for one, other, target in TARGETS:
        if one in wall:
            print(f"{f'{one} / {other}':26} {wall[one] / wall[other]:6.2f}   target: {target}")


if __name__ == "__main__":
    main()
