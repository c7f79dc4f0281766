"""Times `golden compare` on generated modules. Exits 1 if a bar is missed.

python benchmarks/causes.py [MODULES]    default 1,000, and then ten times as many
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

JOBS = 2
OPERATIONS = ("add nsw", "xor", "mul", "or", "shl", "and", "sub")


def module(seed: int, lines: int, drift: str = "") -> str:
    """About 30 KB at 800 lines. Values are numbered, so an insertion renumbers all that follows."""
    body, value = [], 1
    for line in range(lines):
        operation, constant = OPERATIONS[(line * line + seed) % 7], seed + line
        if drift == "edits":
            operation = operation.removesuffix(" nsw")
            if line == lines // 3:
                body.append(f"  %{value + 1} = freeze i32 %{value}\n")
                value += 1
        elif drift == "constants":
            constant += 1_000_000
        elif drift == "operations":
            operation = OPERATIONS[(line * line + seed + 1) % 7]
        body.append(f"  %{value + 1} = {operation} i32 %{value}, {constant + 100_000_000}\n")
        value += 1
    return f"define i32 @k{seed}(i32 %1) {{\nentry:\n{''.join(body)}  ret i32 %{value}\n}}\n"


def measure(title: str, seeds: Iterable[int], lines: int, drift: str) -> tuple[float, float]:
    """Seconds, and a bound on megabytes: the largest process, times the number of processes."""
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old"), Path(folder, "new")
        old.mkdir()
        new.mkdir()
        for seed in seeds:
            (old / f"{seed}.ll").write_text(module(seed, lines))
            (new / f"{seed}.ll").write_text(module(seed, lines, drift))
        golden = Path(sys.executable).with_name("golden")
        command = list(map(str, [golden, "compare", old, new, "--jobs", JOBS]))
        started = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            headline = process.stdout.read().partition("\n")[0]
            _, _, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
    if "drifted" not in headline:
        sys.exit(f"{title}: golden compare found no drift")
    cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{title}: {seconds:.1f} s, {cpu:.1f} s of CPU, largest process {megabytes:.0f} MB ({headline})")
    return seconds, megabytes * (JOBS + 1)


def main(count: int) -> bool:
    held = [
        measure(f"50,000 lines, {drift} changed", [0], 50_000, drift)[0] < 3
        for drift in ("edits", "constants", "operations")
    ]
    few, _ = measure(f"{count:,} modules", range(count), 800, "edits")
    many, megabytes = measure(f"{10 * count:,} modules", range(10 * count), 800, "edits")
    constants, _ = measure(f"{count:,} modules, every constant changed", range(count), 800, "constants")
    return all([*held, max(few, constants) <= count / 100, many <= 12 * few, megabytes < 1024])


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1000))
