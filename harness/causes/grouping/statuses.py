"""Causes for what is no edit of a text: cases that came or went, refusals, and changed rules."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from harness import ids
from harness.causes.diff.findings import EXAMPLE_ENTRIES, Example
from harness.causes.diff.model import Row
from harness.causes.diff.signatures import digest
from harness.causes.grouping.cause import Cause, Sample
from harness.outcomes import Refusal
from harness.pins.verdict import Judged, Status, Verdict
from harness.wording import clipped, listed


def cause(summary: str, cases: list[str], *samples: Sample, identity: object = "") -> Cause:
    return Cause(digest([summary, identity]), summary, tuple(sorted(cases)), samples)


def status_causes(verdict: Verdict, established: Mapping[Status, set[str]]) -> Iterator[Cause]:
    """`established` has the families, archs and flavors that were there before, or are there still."""
    groups: dict[tuple[str, object], list[str]] = defaultdict(list)
    for case in verdict.cases:
        if case.status in established:
            groups[f"{case.status} {_what(case.id, established[case.status])}", ""].append(case.id)
        elif case.status is Status.DRIFT and (change := _refusal(case)):
            groups[change].append(case.id)
    for (summary, identity), cases in groups.items():
        yield cause(summary, cases, identity=identity)
    for blessing, cases in verdict.unrecorded.items():
        yield cause(f"the record of blessing {blessing} is missing: commit it, or bless again", cases)


def axis_names(case: str) -> list[str]:
    arch, flavor = ids.axes_of(case)
    return [f"family {ids.family_of(case)}", f"arch {arch}", f"flavor {flavor}"]


def _what(case: str, established: set[str]) -> str:
    lone = (name for name in axis_names(case) if name not in established and not name.endswith(" -"))
    return next(lone, f"cases of {ids.family_of(case)}")


def _refusal(case: Judged) -> tuple[str, object] | None:
    sides = case.pin and case.pin.content, case.outcome and case.outcome.content
    old, new = (side.reason if isinstance(side, Refusal) else "" for side in sides)
    if old and new:
        return f"refused for another reason: {clipped(old)!r} → {clipped(new)!r}", (old, new)
    if old or new:
        return f"{'now' if new else 'no longer'} refused: {clipped(old or new, 100)!r}", old or new
    return None


def rule_causes(verdict: Verdict) -> Iterator[Cause]:
    """A rule is one change for a whole family, so its id is tied to the families and not to their cases."""
    members: dict[str, list[str]] = defaultdict(list)
    for case in verdict.cases if verdict.changed_rules else ():
        members[ids.family_of(case.id)].append(case.id)
    changes: dict[tuple[str, str | None, str | None], list[str]] = defaultdict(list)
    moved: dict[tuple[str | None, str | None], list[tuple[str, str]]] = defaultdict(list)
    for family, (old, new) in verdict.changed_rules.items():
        for name in sorted({*old, *new}):
            if old.get(name) == new.get(name):
                continue
            if name.startswith(ids.ARCH_RULE):
                moved[old.get(name), new.get(name)].append((family, name.removeprefix(ids.ARCH_RULE)))
            else:
                changes[name, old.get(name), new.get(name)] += members[family]
    for (before, after), places in moved.items():
        families = sorted({family for family, _ in places})
        cases = [case for family in families for case in members[family]]
        names = [f"{family} {label}" for family, label in places]
        rows = tuple(Row("!", f"{name}: {before or 'no arch'} → {after or 'no arch'}") for name in names)
        sample = Sample(cases[0], Example(rows[:EXAMPLE_ENTRIES], max(0, len(rows) - EXAMPLE_ENTRIES)))
        summary = f"arch of {listed(names)} changed: {before or 'none'} → {after or 'none'}"
        yield replace(cause(summary, cases, sample, identity=places), rules_of=tuple(families))
    for (name, before, after), cases in changes.items():
        rows = tuple(
            Row(sign, f"rule {name} {value}") for sign, value in (("-", before), ("+", after)) if value
        )
        summary = f"rule `{name}` changed: {clipped(before or 'none')} → {clipped(after or 'none')}"
        families = sorted(set(map(ids.family_of, cases)))
        found = cause(summary, cases, Sample(cases[0], Example(rows)), identity=(before, after, families))
        yield replace(found, rules_of=tuple(families))
