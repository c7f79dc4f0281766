"""Every command on inputs that nothing was tuned to. benchmarks/service.py has `golden admin` and the pages.

python benchmarks/commands.py [--scale 0.1] [INPUT...]
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from workload import BLESS, COMPILER, PYTEST, TINY_COMPILER, Folder, folder

HEADER = 'archs = ["gfx942"]\nflavors = ["llvm22"]\n'
SLOW_COMMAND = """[[command]]
name = "slow"
run = ["sh", "slow.sh", "{{n}}"]
params = {{ n = {points} }}
"""
SLOW_SCRIPT = (
    'sleep 0.5\nprintf "define i32 @f(i32 %%x) {\\n  %%y = add nsw i32 %%x, $1\\n  ret i32 %%y\\n}\\n"\n'
)
# The same command, for rocKE's protocol, whose emitters are Python.
SLOW_CALLER = """import subprocess
def lower(name, salt, arch, flavor, n):
    return subprocess.check_output(["sh", "slow.sh", str(n)], text=True)
"""
INDEXED = """import sys, compiler
def main():
    if int(sys.argv[1]) >= {cases}:
        raise SystemExit("unknown config index")
    sys.stdout.write(compiler.lower("kernel", 0, "gfx942", "llvm22", int(sys.argv[1])))
"""
GIT = ("git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")

Timings = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Input:
    compiler: str
    families: int
    points: int
    source: str = "compiler.py"  # The file whose `nsw` drifts every case.


def inputs(scale: float) -> dict[str, Input]:
    twenty, usual = max(2, round(20 * scale)), COMPILER.format(steps=53)
    return {
        "three-cases": Input(usual, 1, 3),
        "large-modules": Input(COMPILER.format(steps=1900), 1, twenty),  # 600 KB each.
        "slow-import": Input(usual + "import time\ntime.sleep(1)\n", 1, twenty),
        "slow-command": Input(SLOW_CALLER, 0, twenty, "slow.sh"),
        "many-cases": Input(TINY_COMPILER, twenty, 1000),
    }


def timed(project: Folder, name: str, *argv: str, status: int = 0) -> tuple[str, float]:
    return name, project.run(*argv or name.split(), status=status).wall


def commit(project: Folder) -> None:
    project.run(*GIT, "add", "--all")
    project.run(*GIT, "commit", "-qm", "Benchmark")


def passing(project: Folder, given: Input) -> Timings:
    project.generate(given.families, given.points, given.compiler)
    table = SLOW_COMMAND.format(points=list(range(given.points))) * (given.source == "slow.sh")
    project.write("golden.toml", HEADER + table)
    project.write("slow.sh", SLOW_SCRIPT)
    project.write(".gitignore", "/out/\n")
    project.write("out/.keep", "")
    project.run("git", "init", "-q")
    yield timed(project, "rebless, all new", *BLESS)
    commit(project)
    yield timed(project, "check-golden, cold", "check-golden", "--json", "out/report.json")
    yield timed(project, "check-golden, warm", "check-golden")
    yield timed(project, "pytest --golden, passing", *PYTEST, "--golden")
    yield timed(project, "check-golden --shard 1/2 --no-cache --json out/1.json")
    project.run("check-golden", "--shard", "2/2", "--no-cache", "--json", "out/2.json")
    for command in ("merge out/1.json out/2.json", "list", "log *", "toolchains"):
        yield timed(project, f"golden {command}")


def after_the_check(project: Folder, cause: str, case: str) -> Timings:
    """`golden show` is to take at most three times the start-up."""
    project.write("out/tiny.ll", "declare void @f()\n")
    for name, *argv in (
        ("golden hash, its start-up", "hash", "out/tiny.ll"),
        ("golden show CAUSE", "show", cause),
        ("golden show CASE", "show", case),
    ):
        yield min(timed(project, name, "golden", *argv) for _ in range(3))
    for name in ("golden serve, to its first page", "golden serve, again"):
        started = time.perf_counter()
        with (
            served(project) as link,
            httpx2.Client(follow_redirects=True, timeout=600, trust_env=False) as client,
        ):
            client.get(link).raise_for_status()
            yield name, time.perf_counter() - started


def drifted(project: Folder, given: Input) -> Timings:
    project.edit(given.source, "nsw", "nuw")
    commit(project)
    check = ("check-golden", "--json", "out/report.json")
    yield timed(project, "check-golden, all drifted", *check, status=1)
    report = json.loads((project.root / "out/report.json").read_text())
    case = report["cases"][0]["id"]
    yield from after_the_check(project, report["causes"][0]["id"], case)
    reports = ("--junit", "out/junit.xml", "--markdown", "out/report.md", "--html", "out/report.html")
    yield timed(project, "check-golden, again with every report", *check, *reports, status=1)
    yield timed(project, "check-golden --base HEAD~ --allow-inherited", status=1)
    yield timed(project, "pytest --golden, failing", *PYTEST, "--golden", status=1)
    yield timed(project, "golden blame")
    yield timed(project, "rebless --from-blame --dry-run --evidence none")
    yield timed(project, "golden diff HEAD~", status=1)
    for name, side in (("old", "--blessed"), ("new", "--emitted")):
        project.write(f"out/{name}.ll", project.run("golden", "show", case, side).out)
    yield timed(project, "golden hash out/old.ll")
    yield timed(project, "golden canon out/old.ll")
    yield timed(project, "golden compare out/old.ll out/new.ll", status=1)
    yield timed(project, "golden run CASE", "golden", "run", case, "--trial", "centred")
    yield timed(project, "rebless, all drifted", *BLESS)
    commit(project)


def reviewed(project: Folder) -> Timings:
    database = ("--database", "sqlite:///out/team.db")
    project.run("golden", "admin", "project", "bench", *database)
    token = project.run("golden", "admin", "token", "--project", "bench", *database).out.split()[-1]
    yield timed(project, "check-golden --base HEAD~2 --save-run out/run")
    with served(project, *database) as server:
        for name, *argv in (
            ("golden upload", "golden", "upload", "out/run"),
            ("check-golden --server", "check-golden", "--base", "HEAD~2"),
        ):
            yield timed(project, name, "env", f"GOLDEN_TOKEN={token}", *argv, "--server", server, status=3)


@contextmanager
def served(project: Folder, *options: str) -> Iterator[str]:
    """The address that `golden serve` prints."""
    argv = [str(Path(sys.executable).with_name("golden")), "serve", "--port", "0", *options]
    with subprocess.Popen(
        argv, cwd=project.root, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1]
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def from_rocke(project: Folder, given: Input) -> Timings:
    cases = max(1, given.families) * given.points
    project.write("golden.toml", 'flavors = ["llvm22"]\n[[indexed]]\nemitters = "*_emit.py"\n')
    project.write("compiler.py", given.compiler)
    project.write("slow.sh", SLOW_SCRIPT)
    project.write("kernel_emit.py", INDEXED.format(cases=cases))
    project.run(*BLESS)
    exported = project.run("golden", "export", "--generation", "3")
    yield "golden export", exported.wall
    project.write("rocke.json", exported.out)
    project.run("rm", "-r", "goldens", ".golden")
    yield timed(project, "golden import rocke.json")


def timings(given: Input) -> Timings:
    with folder() as project:
        yield from passing(project, given)
        yield from drifted(project, given)
        yield from reviewed(project)
    with folder() as project:
        yield from from_rocke(project, given)


def without_input() -> Timings:
    with folder() as project:
        yield timed(project, "golden init")
        yield timed(project, "golden demo barrier --folder demo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of 20 cases, or of 20 families")
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=f"of none, {', '.join(inputs(1))}")
    options = parser.parse_args()
    work = {"none": without_input()} | {name: timings(each) for name, each in inputs(options.scale).items()}
    if unknown := set(options.inputs).difference(work):
        parser.error(f"there is no input {min(unknown)}")
    for which in options.inputs or work:
        for name, seconds in work[which]:
            print(f"{which:14} {name:54} {seconds:6.2f} s", flush=True)


if __name__ == "__main__":
    main()
