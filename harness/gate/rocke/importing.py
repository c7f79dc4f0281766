"""Importing a golden file's hashes as pins. Today's output never replaces a hash."""

from collections import Counter
from dataclasses import dataclass

from harness import ids
from harness.emit.emission import emitting
from harness.emit.protocol import Keep, Mode
from harness.errors import GoldenError
from harness.gate.bless.choice import Choice
from harness.gate.bless.write import Intent, write
from harness.gate.rocke import register
from harness.gate.rocke.golden_file import GoldenFile, Hashes
from harness.gate.rocke.register import Registered
from harness.gate.run import Run, has_rules
from harness.ids import Selection
from harness.outcomes import UNKNOWN, Digests, Outcome, Refusal
from harness.pins.goldens import Goldens
from harness.pins.verdict import Judged, Status, Verdict, status
from harness.project.config import Project
from harness.project.found.indexed import OWN_IR, PROTOCOL
from harness.session import Session


@dataclass(frozen=True)
class Imported:
    counts: Counter[str]  # `match`, `differ`, `refused`, `not emitted` and `not in the file`.
    left_aside: list[str]  # Sections for which the project has no flavor or canonicalizer.
    replaced: int


def import_file(
    project: Project, session: Session, file: GoldenFile, name: str, only_flavor: str | None
) -> Imported:
    """`only_flavor` is that of a generation 1 file."""
    goldens = Goldens(project.goldens)
    pinned = goldens.read_all()
    with emitting(project, session) as emission:
        plan = emission.plan
        flavors = {**{a: file.ll[target] for a, target in file.aliases.items()}, **file.ll}
        own_ir = {f: hashes for f, hashes in file.ir_canonical.items() if f + OWN_IR in plan.families}
        wanted = {case: Digests(UNKNOWN, d) for case, d in _by_case(own_ir, ids.NO_AXIS, OWN_IR).items()}
        for flavor in flavors.keys() & project.flavors.keys():
            wanted |= {case: Digests(d, UNKNOWN) for case, d in _by_case(flavors[flavor], flavor).items()}
        if not wanted:
            raise GoldenError(
                f"{name} has no hash for this project's flavors. Add one of {sorted(flavors)} to `flavors`."
            )
        entry = Registered(frozenset(file.families()), _rest(file, project, own_ir))
        register.with_file(
            register.read(goldens, pinned), name, entry, only_flavor
        )  # Refuse before emitting.
        families = set(map(ids.family_of, wanted))
        for family in families & plan.families.keys() & pinned.keys():
            if not has_rules(pinned[family], plan.families[family]):
                raise GoldenError(
                    f"{family} is pinned under other rules. Delete its pin file, and import again."
                )
        for family in sorted(families & plan.families.keys()):
            if plan.families[family].has_launch:
                raise GoldenError(
                    f"{family} has a `launch`, which an imported hash has never passed. "
                    "Import without it, then put it back and run `rebless`."
                )
        tasks = plan.select({case for case in plan.tasks if ids.family_of(case) in families})
        outcomes = emission.outcomes(tasks, Mode(Keep.ALL, checking=False), "Emitting")

    counts, taken = Counter[str](), {}
    for case in sorted({*wanted, *outcomes}):
        how, outcome = _to_pin(case, wanted.get(case), outcomes.get(case))
        counts[how] += 1
        pin = pinned[ids.family_of(case)].pins.get(case) if ids.family_of(case) in pinned else None
        if outcome and not (pin and pin.content == outcome.content):
            taken[case] = Judged(case, Status.DRIFT if pin else Status.NEW, pin, outcome)
        elif pin and not outcome and ids.axes_of(case)[1] in (*flavors, ids.NO_AXIS):
            taken[case] = Judged(case, Status.REMOVED, pin)

    # A family with no emitter is still pinned, and the gate then reports its cases as removed.
    rules = {family: {"compare": "exact", "protocol": PROTOCOL} for family in families - plan.families.keys()}
    run = Run(project, session, plan, Selection(), pinned, Verdict([]), frozenset())
    with goldens.lock():  # Before the pins, whose blessing would otherwise pass for an older import's.
        register.write(goldens, register.with_file(register.read(goldens, pinned), name, entry, only_flavor))
    write(run, Choice(taken), Intent(register.REASON + name, None, {}, {}, rules=rules), {})
    lacking = sorted(flavor for flavor, hashes in file.ll.items() if hashes and flavor not in project.flavors)
    aside = [f"flavor {flavor}, which is not in `flavors`" for flavor in lacking]
    if any(entry.rest.ir_canonical.values()):
        aside.append("ir_canonical, which needs a `canonicalizer`")
    return Imported(counts, aside, sum(bool(case.pin) for case in taken.values()))


def _rest(file: GoldenFile, project: Project, own_ir: Hashes) -> GoldenFile:
    """What no pin can hold: aliases, empty tables, and sections that the project does not emit."""
    by_flavor = {}
    for flavor, families in file.ll.items():
        kept = {name: each for name, each in families.items() if flavor not in project.flavors or not each}
        if kept or not families:
            by_flavor[flavor] = kept
    unpinned = {family: hashes for family, hashes in file.ir_canonical.items() if not own_ir.get(family)}
    return GoldenFile(by_flavor, unpinned, file.aliases)


def _by_case(hashes: Hashes, flavor: str, suffix: str = "") -> dict[str, str]:
    return {
        ids.case_id(family + suffix, ids.NO_AXIS, flavor, f"index={index}"): digest
        for family, indices in hashes.items()
        for index, digest in indices.items()
    }


def _to_pin(case: str, hashed: Digests | None, emitted: Outcome | None) -> tuple[str, Outcome | None]:
    if not hashed:  # The file has no hash for a refusal, so today's refusal is pinned.
        is_refused = emitted and isinstance(emitted.content, Refusal)
        return ("refused", emitted) if is_refused else ("not in the file", None)
    if emitted and status(hashed, emitted.content) in (Status.MATCH, Status.COSMETIC):
        return "match", emitted
    return "differ" if emitted else "not emitted", Outcome(case, hashed)
