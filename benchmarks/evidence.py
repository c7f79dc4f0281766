"""Times evidence for every case beside the bare compile of the same modules. Exits 1 above 1.2x.

python benchmarks/evidence.py [CASES]
python benchmarks/evidence.py --demo [OTHER_GOLDEN]

With --demo it times `golden demo nsw --evidence all`. Given the `golden` of another release it times that
too, and exits 1 unless this one takes at most half as long.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.causes.evidence.machine_code import machine_code
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.grouping.cause import ranked
from harness.causes.grouping.group import Grouping
from harness.causes.pairs import Pair, examine
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.llvm_answers import Assembly
from harness.outcomes import Artifact
from harness.pins.verdict import Verdict
from harness.project import config
from harness.session import Session

ARCH, FLAVOR, BAR, ROUNDS = "gfx942", "llvm22", 1.2, 3


def module(seed: int, mix: str) -> str:
    steps = "".join(
        f"  %p{n} = getelementptr i32, ptr addrspace(1) %out, i32 %v{n}\n"
        f"  %l{n} = load i32, ptr addrspace(1) %p{n}\n  %v{n + 1} = {mix} i32 %l{n}, {seed + n + 3}\n"
        for n in range(100)
    )
    return (
        'target triple = "amdgcn-amd-amdhsa"\n'
        f"define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %v0) {{\n{steps}"
        "  store i32 %v100, ptr addrspace(1) %out\n  ret void\n}\n"
    )


def drift(session: Session, count: int) -> Explanation:
    pairs = {}
    for seed in range(count):
        name = f"k/{ARCH}/{FLAVOR}/n={seed}"
        old, new = (Artifact.write(session.folder() / "ir", module(seed, m).encode()) for m in ("add", "xor"))
        pairs[name] = Pair(name, "llvm", old, new)
    grouping = Grouping()
    for name, findings, _ in examine(list(pairs.values()), session):
        grouping.add(name, findings)
    return Explanation(Verdict([]), ranked(grouping.causes()), pairs)


def cold_compilers(root: Path) -> Compilers:
    (root / "golden.toml").write_text(f'archs = ["{ARCH}"]\nflavors = ["{FLAVOR}"]\n')
    (root / "families").mkdir()
    return Compilers(config.load(root).llvm)


def time_both(session: Session, explanation: Explanation, texts: list[str]) -> tuple[float, float, int]:
    """The seconds of compiling alone, those of evidence, and the compiles that evidence made."""
    started = time.monotonic()
    with cold_compilers(session.folder()) as compilers:
        results = list(compilers.map(lambda t: compilers.compile(t, ARCH, FLAVOR), texts, session.jobs))
    bare = time.monotonic() - started
    if failures := [result for result in results if not isinstance(result, Assembly)]:
        sys.exit(str(failures[0]))

    started = time.monotonic()
    with cold_compilers(session.folder()) as compilers:
        machine_code(explanation, list(explanation.pairs.values()), compilers, session, Extent.ALL)
        compiled = compilers.compiled
    return bare, time.monotonic() - started, compiled


def main(count: int) -> bool:
    with Session.open() as session:
        explanation = drift(session, count)
        texts = [side.text() for pair in explanation.pairs.values() for side in (pair.old, pair.new)]
        bares, ours, compiles = zip(
            *(time_both(session, explanation, texts) for _ in range(ROUNDS)), strict=True
        )
    bare, best = min(bares), min(ours)
    compiled = next((n for n in compiles if n != len(texts)), len(texts))  # Any round can fail it.
    print(
        f"{best / bare:.2f}x ({best:.1f} s against {bare:.1f} s); {compiled} compiles of {len(texts)} modules"
    )
    return bool(best <= BAR * bare and compiled == len(texts))


def time_demo(golden: Path) -> float:
    """Prints the wall and the CPU seconds, with an empty cache, and returns the first."""
    with tempfile.TemporaryDirectory() as folder:
        before = os.times()
        argv = [str(golden), "demo", "nsw", "--no-serve", "--evidence", "all", "--folder", folder]
        printed = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
        _, _, user, system, wall = (now - then for now, then in zip(os.times(), before, strict=True))
    evidence = next(line.strip() for line in printed.splitlines() if " compiled)" in line)
    print(f"{golden}: {wall:.1f} s, {user + system:.1f} s of CPU; {evidence}")
    return wall


def demo(others: list[str]) -> bool:
    ours = time_demo(Path(sys.executable).with_name("golden"))
    ratios = [ours / time_demo(Path(other)) for other in others]
    for ratio in ratios:
        print(f"{ratio:.2f}x   target: 0.5x")
    return all(ratio <= 0.5 for ratio in ratios)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--demo"]:
        sys.exit(not demo(sys.argv[2:]))
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 200))
