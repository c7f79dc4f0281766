"""CPU time of `golden hash` beside llvmlite's parse, print and hash.

python benchmarks/hashing.py [--scale 0.1] [FILE.ll ...]

Without files, it emits modules that all differ. Files are given over and over, so their lines recur.
"""

import argparse
import runpy
import sys
from pathlib import Path

from workload import COMPILER, Folder, folder

ROUNDS = 3
THROUGH_LLVM = """import hashlib, pathlib, sys
from llvmlite import binding
for path in map(pathlib.Path, sys.argv[1:]):
    module = binding.parse_assembly(path.read_text(), binding.create_context())
    print(hashlib.sha256(str(module).encode()).hexdigest())
"""


def fill(project: Folder, samples: list[str], size: float) -> list[str]:
    project.write("compiler.py", COMPILER.format(steps=53))
    lower, names = runpy.run_path(str(project.root / "compiler.py"))["lower"], list[str]()
    while size > 0:
        n = len(names)
        text = samples[n % len(samples)] if samples else lower(f"kernel{n}", n, "gfx942", "llvm22", n % 5)
        names.append(f"{n}.ll")
        project.write(names[-1], f"{text}@copy = global i32 {n}\n")
        size -= len(text)
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of 60 MB")
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE.ll")
    options = parser.parse_args()
    with folder() as project:
        names = fill(project, [file.read_text() for file in options.files], 60e6 * options.scale)
        commands = ("golden", "hash"), (sys.executable, "-c", THROUGH_LLVM)
        rounds = [[project.run(*command, *names).cpu for command in commands] for _ in range(ROUNDS)]
    ours, llvmlite = map(min, zip(*rounds, strict=True))
    print(f"{len(names):,} modules: {ours:.2f} s against {llvmlite:.2f} s, {llvmlite / ours:.2f}x as fast")


if __name__ == "__main__":
    main()
