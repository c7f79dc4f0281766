"""A check after an edit to the compiler, beside a cold check and pytest-testmon with syrupy.

python benchmarks/edits.py [--scale 1] [--rounds 2] [--jobs 2] [synthetic] [tinygrad] [triton] [clang]

The synthetic project has 40 families and 3,000 cases. tinygrad's has 20 families, and the compiler's source.
Triton and clang are checked with nothing changed.
`pip install pytest-testmon` first, or that rival is left out.
"""

import argparse
import itertools
import math
import shutil
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec

import edits_tinygrad
import watching
from gate import CASES, FLOOR, POINTS, STEPS, SYRUPY
from workload import ARCHS, BLESS, COMPILER, FLAVORS, PYTEST, Cost, Edit, Folder, folder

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
EDITS = {
    "comment": Edit("compiler.py", "# A comment.", "\n# Line {}.", reaches=0),
    "unreached": Edit("compiler.py", "never = 0", " + {}", reaches=0),
    "one in twenty": Edit("compiler.py", "rare = 0", " + {}", reaches=1 / 20),
}
TARGETS = (
    ("cold", "floor", "at most 1.10"),
    ("cold", "comment", "at least 20"),
    ("cold", "unreached", "at least 20"),
    ("cold", "one in twenty", "at least 8"),
    ("testmon", "one in twenty", "at least 2"),
)


def synthetic(project: Folder, scale: float) -> None:
    names = project.generate(max(1, round(40 * scale)), POINTS, COMPILER.format(steps=STEPS) + PASSES)
    project.write("cases.py", CASES.format(names=names, archs=ARCHS, flavors=FLAVORS, points=POINTS))
    project.write("floor.py", FLOOR)
    for salt, name in enumerate(names):
        project.write(f"test_{name}.py", SYRUPY.format(salt=salt))


def contenders(project: Folder, edits: Mapping[str, Edit], jobs: str) -> dict[str, Callable[[], Cost]]:
    """The order matters: a cold check fills the cache, and testmon sees the edits made before it."""
    project.run(*BLESS, "-j", jobs)
    numbers, families = itertools.count(1), len(list(project.root.glob("families/*.py")))

    def cold() -> Cost:
        shutil.rmtree(project.root / ".golden/cache", ignore_errors=True)
        return project.run("check-golden", "-j", jobs)

    def edited(edit: Edit) -> Cost:
        project.edit(edit.file, edit.after, edit.after + edit.addition.format(next(numbers)))
        cost = project.run("check-golden", "-j", jobs, "--why")
        if cost.out.count(" ran: ") != math.ceil(families * edit.reaches):
            sys.exit(f"the edit after {edit.after!r} ran the wrong families:\n{cost.out}")
        return cost

    found: dict[str, Callable[[], Cost]] = {"cold": cold}
    if (project.root / "floor.py").exists():
        found["floor"] = lambda: project.run(sys.executable, "floor.py", jobs)
    found |= {name: partial(edited, edit) for name, edit in edits.items()}
    if find_spec("testmon"):
        project.run(*PYTEST, "--testmon", "-n", jobs, "--dist", "loadfile", "--snapshot-update")
        # Starting xdist would take longer than the few tests that are selected.
        found["testmon"] = lambda: project.run(*PYTEST, "--testmon")
    return found


def measure(name: str, scale: float, count: int, jobs: str) -> None:
    with folder() as project:
        project.use_no_toolchains()
        if name == "tinygrad":
            edits_tinygrad.generate(project)
        else:
            synthetic(project, scale)
        ways = contenders(project, edits_tinygrad.EDITS if name == "tinygrad" else EDITS, jobs)
        rounds = [{way: run() for way, run in ways.items()} for _ in range(count)]

    print(f"{name}: {rounds[-1]['cold'].out.splitlines()[0]}")
    wall = {way: min(each[way].wall for each in rounds) for way in ways}
    for way in ways:
        print(f"{way:14} {wall[way]:7.2f} s {min(each[way].cpu for each in rounds):7.2f} s of CPU")
    print(f"testmon: {rounds[-1]['testmon'].out.splitlines()[-1] if 'testmon' in ways else 'not installed'}")
    for one, other, target in TARGETS:
        if one in wall and other in wall:
            print(f"{f'{one} / {other}':26} {wall[one] / wall[other]:6.2f}   target: {target}")


def main() -> None:
    projects = ["synthetic", "tinygrad", *watching.PROJECTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", choices=projects)
    parser.add_argument("--scale", type=float, default=1, help="the share of the 40 synthetic families")
    parser.add_argument("--rounds", type=int, default=2, help="each figure is the best of these")
    parser.add_argument("--jobs", default="2")
    options = parser.parse_args()
    for name in options.projects or projects:
        if name in watching.PROJECTS:
            watching.measure(name, options.rounds, options.jobs)
        else:
            measure(name, options.scale, options.rounds, options.jobs)
        print(flush=True)


if __name__ == "__main__":
    main()
