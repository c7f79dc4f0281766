"""The gate beside other ways to check the same goldens: 82 families, 6,150 cases, 105 MB of IR.

python benchmarks/gate.py [--scale 0.1] [--rounds 3] [--jobs 2] [--lit] [--no-rivals]
"""

import argparse
import itertools
import shutil
import sys
from collections.abc import Callable

from workload import ARCHS, BLESS, COMPILER, FLAVORS, PYTEST, Cost, Folder, folder

POINTS, STEPS = 5, 53

# Each rival calls the emitter directly, and pays for nothing of ours.
CASES = """import hashlib, compiler
NAMES, ARCHS, FLAVORS, POINTS = {names}, {archs}, {flavors}, range({points})
ALL = [(s, a, f, n) for s in range(len(NAMES)) for f in FLAVORS for a in ARCHS for n in POINTS]
def emit(salt, arch, flavor, n):
    return compiler.lower(NAMES[salt], salt, arch, flavor, n)
def digest(case):
    data = emit(*case).encode()
    return hashlib.sha256(data).hexdigest(), len(data)
"""
FLOOR = """import multiprocessing, sys, cases
with multiprocessing.get_context("fork").Pool(int(sys.argv[1])) as pool:
    print(sum(size for _, size in pool.imap_unordered(cases.digest, cases.ALL, 25)))
"""
ROCKE_CHILD = """import json, sys, cases
salt, flavor = int(sys.argv[1]), sys.argv[2]
print(json.dumps([cases.digest((salt, a, flavor, n))[0] for a in cases.ARCHS for n in cases.POINTS]))
"""
ROCKE = """import json, pathlib, subprocess, sys, cases
from concurrent.futures import ThreadPoolExecutor
def child(each):
    return json.loads(subprocess.check_output([sys.executable, "rocke_child.py", *each]))
with ThreadPoolExecutor(int(sys.argv[1])) as pool:
    found = list(pool.map(child, [(str(s), f) for s in range(len(cases.NAMES)) for f in cases.FLAVORS]))
file = pathlib.Path("rocke.json")
if not file.exists():
    file.write_text(json.dumps(found))
sys.exit(found != json.loads(file.read_text()))
"""
# A module and a snapshot file for each family, which is far quicker than a file for each case.
SYRUPY = """import pytest, cases
@pytest.mark.parametrize("case", [case for case in cases.ALL if case[0] == {salt}], ids=str)
def test_golden(case, snapshot):
    assert cases.emit(*case) == snapshot
"""
LIT_CONFIG = """import lit.formats
config.name, config.suffixes, config.test_format = "goldens", [".test"], lit.formats.ShTest()
"""
LIT_EMIT = """import sys, cases
sys.stdout.write(cases.emit(*cases.ALL[int(sys.argv[1])]))
"""
LIT_SETUP = """import os, pathlib, sys, cases
for number, case in enumerate(cases.ALL):
    pathlib.Path(f"lit/{number}.test.ll").write_text(cases.emit(*case))
    run = f"RUN: {sys.executable} {os.getcwd()}/lit_emit.py {number} | diff - %s.ll"
    pathlib.Path(f"lit/{number}.test").write_text(run)
"""


def contenders(project: Folder, jobs: str, lit: bool, rivals: bool) -> dict[str, Callable[[], Cost]]:
    """Each with its goldens written. The order matters: a cold check fills the cache for the next two."""
    project.run(*BLESS, "-j", jobs)
    edits = itertools.count()

    def check(*options: str) -> Cost:
        return project.run("check-golden", "-j", jobs, *options)

    def cold() -> Cost:
        shutil.rmtree(project.root / ".golden/cache", ignore_errors=True)
        return check()

    def edited() -> Cost:
        project.edit("families/family0.py", "    return", f"    unused = {next(edits)}\n    return")
        return check()

    found = {
        "floor": lambda: project.run(sys.executable, "floor.py", jobs),
        "no cache": lambda: check("--no-cache"),
        "cold": cold,
        "warm": check,
        "one edited": edited,
    }
    if rivals:
        syrupy = (*PYTEST, "-n", jobs, "--dist", "loadfile")
        project.run(sys.executable, "rocke.py", jobs)
        project.run(*syrupy, "--snapshot-update")
        found["rocKE's way"] = lambda: project.run(sys.executable, "rocke.py", jobs)
        found["syrupy"] = lambda: project.run(*syrupy)
    if lit:
        project.run(sys.executable, "lit_setup.py")
        found["lit"] = lambda: project.run("lit", "-j", jobs, "lit")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of the 82 families")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the best of these")
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--lit", action="store_true", help="run lit too, which takes minutes")
    parser.add_argument("--no-rivals", action="store_true", help="compare only with the floor")
    options = parser.parse_args()
    with folder() as project:
        project.use_no_toolchains()
        names = project.generate(max(1, round(82 * options.scale)), POINTS, COMPILER.format(steps=STEPS))
        project.write("cases.py", CASES.format(names=names, archs=ARCHS, flavors=FLAVORS, points=POINTS))
        scripts = {"floor": FLOOR, "rocke": ROCKE, "rocke_child": ROCKE_CHILD}
        scripts |= {"lit_emit": LIT_EMIT, "lit_setup": LIT_SETUP, "lit/lit.cfg": LIT_CONFIG}
        scripts |= {f"test_{name}": SYRUPY.format(salt=salt) for salt, name in enumerate(names)}
        for name, text in scripts.items():
            project.write(f"{name}.py", text)
        ways = contenders(project, options.jobs, options.lit, not options.no_rivals)
        rounds = [{name: run() for name, run in ways.items()} for _ in range(options.rounds)]

    megabytes = int(rounds[0]["floor"].out) / 1e6
    print(f"{len(names)} families, {len(names) * POINTS * 15:,} cases, {megabytes:.0f} MB of IR\n")
    wall = {name: min(each[name].wall for each in rounds) for name in ways}
    for name in ways:
        print(f"{name:12} {wall[name]:7.2f} s {min(each[name].cpu for each in rounds):7.2f} s of CPU")
    print()
    for one, other, target in (
        ("no cache", "floor", "at most 1.10"),
        ("cold", "floor", "at most 1.10"),
        ("syrupy", "cold", "at least 2"),
        ("lit", "cold", "none"),
        ("rocKE's way", "warm", "at least 40"),
        ("rocKE's way", "one edited", "at least 20"),
    ):
        if one in wall:
            print(f"{f'{one} / {other}':26} {wall[one] / wall[other]:6.2f}   target: {target}")


if __name__ == "__main__":
    main()
