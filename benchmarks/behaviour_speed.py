"""Times the emulator on one core, by CPU time, beside LLVM's code generator and beside Oclgrind.

python benchmarks/behaviour_speed.py FOLDER [--set first|second] [--only PATTERN] [--clang CLANG_23]

FOLDER is as for behaviour_verdicts.py. Exits 1 unless the median pair of each kind is judged in half the
time that compiling its two sides takes, and a kernel runs ten times as fast as in Oclgrind.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy reads this when it is imported.

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from behaviour import SETS, from_opencl

from harness.lanes.judging import judge
from harness.lanes.running import violations


def own_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def child_time(command: list[str], text: str = "") -> float:
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, input=text, text=True, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def compile_time(text: str, arch: str, clang: str) -> float:
    """llc-22 cannot read Triton 3.9's IR. Without its optimizer, a later clang does what llc does."""
    if triple := re.search(r'target triple = "(amdgpu.*)"', text):
        options = ["-triple", triple[1], "-O2", "-disable-llvm-passes", "-S", "-x", "ir"]
        return child_time([clang, "-cc1", *options, "-o", "-", "-"], text)
    return child_time(["llc-22", "-disable-verify", f"-mcpu={arch}"], text)


def beside_compiling(options: argparse.Namespace) -> bool:
    rows: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for subject in SETS[options.set](options.folder):
        if not re.search(options.only, str(subject)):
            continue
        try:
            old, new = (compile_time(s.text, subject.arch, options.clang) for s in (subject.old, subject.new))
        except subprocess.CalledProcessError:
            print(f"{subject} is left out, since LLVM refuses it")
            continue
        text, flagless = subject.new.text, re.sub(r" (nuw|nsw|disjoint|inbounds)\b", "", subject.new.text)
        compiler = subject.group.partition(",")[0]
        if flagless != text:
            spent = own_time(partial(judge, text, flagless, subject.arch))
            rows[f"{compiler}, flags dropped"].append((spent, 2 * new))
        rows[subject.group].append(
            (own_time(partial(judge, subject.old.text, text, subject.arch)), old + new)
        )
    ratios = {name: [ours / theirs for ours, theirs in times] for name, times in rows.items()}
    for name, times in rows.items():
        ours, theirs = (1000 * median(each) for each in zip(*times, strict=True))
        print(
            f"{name:26} {len(times):3} pairs, in the median: {ours:5.0f} ms to judge, {theirs:4.0f} ms to "
            f"compile, ratio {median(ratios[name]):.2f} (worst {max(ratios[name]):.1f})"
        )
    return all(median(each) <= 0.5 for each in ratios.values())


def oclgrind_time(size: int) -> float:
    buffers = [f"<size={4 * size * size} float fill=1.5>"] * 3
    lines = [str(from_opencl.SOURCE), "product", f"{size} {size} 1", "16 16 1", *buffers, f"<size=4> {size}"]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "product.sim")).write_text("\n".join(lines) + "\n")
        options = ["--data-races", "--num-threads", "1", "--build-options", "-Dproduct_"]
        return child_time(["oclgrind-kernel", *options, str(file)])


def beside_oclgrind(size: int) -> bool:
    """Oclgrind's time for one workgroup is taken off, since most of that is compiling OpenCL."""
    text, launch, found = (
        from_opencl.compiled(from_opencl.SOURCE, "product", "gfx942", "O2"),
        from_opencl.product(size),
        list[str](),
    )
    ours = min(own_time(lambda: found.extend(violations(text, "gfx942", launch))) for _ in range(3))
    if found:
        sys.exit(found[0])
    theirs = min(oclgrind_time(size) for _ in range(2)) - oclgrind_time(16)
    print(f"a tiled {size} × {size} product: {ours:.3f} s, Oclgrind {theirs:.2f} s, {theirs / ours:.0f}x")
    return theirs >= 10 * ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=SETS, default="first")
    parser.add_argument("--only", default="")
    parser.add_argument("--clang", default="clang-23")
    options = parser.parse_args()
    options.folder /= options.set
    return int(not all([beside_oclgrind(64), beside_compiling(options)]))


if __name__ == "__main__":
    sys.exit(main())
