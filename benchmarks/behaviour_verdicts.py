"""Judges sound pairs and seeded mutants of real compilers' kernels, with inferred launches only.

python benchmarks/behaviour_verdicts.py FOLDER [--set first|second] [--only PATTERN] [--mutants N] [--seed N]

It needs triton, tinygrad, clang-22 and opt-22, unless FOLDER already holds what they would emit.
Exits 1 unless nine in ten get a verdict, no sound pair raises an alarm, and 95% of mutants are caught.
"""

import argparse
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from behaviour import SETS, mutants
from behaviour.mutants import Mutant
from behaviour.subjects import Subject, kept

from harness.lanes.errors import CannotRun
from harness.lanes.judging import judge
from harness.lanes.running import violations

ALARMS = ("differs", "hazard")


def misses_numpy(subject: Subject) -> list[str]:
    try:
        return [
            found
            for side in (subject.old, subject.new)
            for found in violations(side.text, subject.arch, side.launch)
        ]
    except CannotRun as error:
        return [str(error)]


def find_mutants(subject: Subject, count: int, seed: int) -> str:
    found = mutants.established(subject.new, subject.arch, f"{subject} {seed}")
    return json.dumps(list(islice(found, count)))


def pairs(subject: Subject, options: argparse.Namespace) -> Iterator[tuple[str, str, str, str]]:
    """The kind of each pair, what was edited, and its sides. Every other mutant hides in the sound change."""
    yield "sound", "", subject.old.text, subject.new.text
    if wrong := misses_numpy(subject):
        print(f"{subject}: no mutants, since it does not give NumPy's result: {wrong[0]}")
        return
    file = options.folder / "mutants" / re.sub(r"\W+", "-", f"{subject} {options.mutants} {options.seed}")
    found = json.loads(kept(file, partial(find_mutants, subject, options.mutants, options.seed)))
    for index, mutant in enumerate(Mutant(*each) for each in found):
        kind, old = ("hidden mutant", subject.old) if index % 2 else ("mutant", subject.new)
        edit = f"line {mutant.line + 1} is `{mutant.edited.strip()}`"
        yield kind, edit, old.text, mutant.apply(subject.new.text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=SETS, default="first")
    parser.add_argument("--only", default="")
    parser.add_argument("--mutants", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder /= options.set

    rows: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    sound, faulty = Counter[str](), Counter[str]()
    for subject in SETS[options.set](options.folder):
        if not re.search(options.only, str(subject)):
            continue
        for kind, edit, old, new in pairs(subject, options):
            found = judge(old, new, subject.arch)
            rows[subject.group, kind][found.verdict] += 1
            (faulty if edit else sound)[found.verdict] += 1
            if found.verdict == "unknown" or (found.verdict in ALARMS) != bool(edit):
                print(f"{subject}, {kind} {edit}: {found.verdict}: {found.detail}", flush=True)

    for (group, kind), counts in rows.items():
        print(f"{group:24} {kind:14}", ", ".join(f"{count} {name}" for name, count in counts.most_common()))
    decided = sound.total() - sound["unknown"]
    alarms, caught = (sum(counts[name] for name in ALARMS) for counts in (sound, faulty))
    print(f"{decided} of {sound.total()} sound pairs got a verdict, with {alarms} false alarms")
    print(f"{caught} of {faulty.total()} mutants were caught, and {faulty['unknown']} were unknown")
    return int(decided < 0.9 * sound.total() or alarms > 0 or caught < 0.95 * faulty.total())


if __name__ == "__main__":
    sys.exit(main())
