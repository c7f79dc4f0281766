"""The gate's commands on inputs that nothing was tuned to. benchmarks/service.py has the service's.

python benchmarks/commands.py [--scale 0.1] [INPUT...]
"""

import argparse
import json
from collections.abc import Iterator

from workload import BLESS, COMPILER, Folder, folder

INPUTS = ("three-cases", "large-modules", "slow-import", "slow-command")
SLOW_COMMAND = """[[command]]
name = "slow"
run = ["sh", "slow.sh", "{{n}}"]
params = {{ n = {points} }}
inputs = ["slow.sh"]
"""
SLOW_SCRIPT = (
    'sleep 0.5\nprintf "define i32 @f(i32 %%x) {\\n  %%y = add nsw i32 %%x, $1\\n  ret i32 %%y\\n}\\n"\n'
)
GIT = ("git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")


def prepare(project: Folder, which: str, scale: float) -> str:
    """Writes the project, and names the file whose `nsw` drifts it."""
    points = 3 if which == "three-cases" else max(2, round(20 * scale))
    header = 'archs = ["gfx942"]\nflavors = ["llvm22"]\n'
    if which == "slow-command":
        project.write("golden.toml", header + SLOW_COMMAND.format(points=list(range(points))))
        project.write("slow.sh", SLOW_SCRIPT)
        return "slow.sh"
    compiler = COMPILER.format(steps=1900 if which == "large-modules" else 53)  # 600 KB, or 17.
    project.generate(1, points, compiler + "import time\ntime.sleep(1)\n" * (which == "slow-import"))
    project.write("golden.toml", header)
    return "compiler.py"


def timings(project: Folder, source: str) -> Iterator[tuple[str, float]]:
    def timed(name: str, *argv: str, status: int = 0) -> tuple[str, float]:
        return name, project.run(*argv or name.split(), status=status).wall

    def commit() -> None:
        project.run(*GIT, "add", "*.toml", "goldens", source, *["families"] * (source == "compiler.py"))
        project.run(*GIT, "commit", "-qm", "Benchmark")

    def save(name: str, side: str) -> None:
        project.write(name, project.run("golden", "show", case, side).out)

    project.run("git", "init", "-q")
    yield timed("rebless, all new", *BLESS)
    commit()
    yield timed("check-golden, cold", "check-golden", "--json", "report.json")
    yield timed("check-golden, warm", "check-golden")
    case = json.loads((project.root / "report.json").read_text())["cases"][0]["id"]
    for shard in "12":
        yield timed(
            f"shard {shard}/2", "check-golden", "--no-cache", f"--shard={shard}/2", f"--json={shard}.json"
        )
    yield timed("golden merge", "golden", "merge", "1.json", "2.json")
    yield from map(timed, ("golden list", "golden log *", "golden toolchains"))
    project.edit(source, "nsw", "nuw")
    commit()
    yield timed("check-golden, all drifted", "check-golden", status=1)
    yield timed("golden show CASE", "golden", "show", case)
    yield timed("golden blame", "golden", "blame")
    yield timed("golden diff", "golden", "diff", "HEAD~", status=1)
    save("old.ll", "--blessed")
    save("new.ll", "--emitted")
    yield from map(timed, ("golden hash old.ll", "golden canon old.ll"))
    yield timed("golden compare old.ll new.ll", status=1)
    yield timed("rebless, all drifted", *BLESS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of 20 cases")
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=f"of {', '.join(INPUTS)}")
    options = parser.parse_args()
    if unknown := set(options.inputs).difference(INPUTS):
        parser.error(f"there is no input {min(unknown)}")
    for which in options.inputs or INPUTS:
        with folder() as project:
            for name, seconds in timings(project, prepare(project, which, options.scale)):
                print(f"{which:14} {name:30} {seconds:6.2f} s", flush=True)


if __name__ == "__main__":
    main()
