"""Updating the pin files that an older harness wrote. No output changes, so no blessing is recorded."""

from dataclasses import replace

from harness.functions import FINGERPRINT
from harness.gate.bless.choice import Choice
from harness.gate.bless.second_emission import families_with_steady_rules
from harness.gate.run import Run
from harness.outcomes import UNKNOWN, Digests
from harness.pins.file import FamilyPins, Pin
from harness.pins.goldens import Goldens
from harness.pins.upgrades import has_older_digests, newer_invariants
from harness.pins.verdict import Judged, Status


def upgrade_pins(run: Run, choice: Choice) -> list[str]:
    """Rewrites each outdated file whose pins can all be given today's digests, and returns those families."""
    if not (outdated := set(run.verdict.outdated)):
        return []
    if any(FINGERPRINT.search(v) for name in outdated for v in run.plan.families[name].rules.values()):
        outdated = families_with_steady_rules(run, choice, sorted(outdated))
    goldens, judged = Goldens(run.project.goldens), {case.id: case for case in run.verdict.cases}
    files = {}
    with goldens.lock():
        for family in outdated.intersection(goldens.families()):
            file, rules = goldens.read(family), run.plan.families[family].rules
            if file.rules != run.pinned[family].rules:  # Another `rebless` came first.
                continue
            # Today's header would fail a case that passes only by its old one.
            if newer_invariants(file.rules, rules) and not all(_holds(judged.get(c)) for c in file.pins):
                continue
            pins = dict(file.pins)
            if has_older_digests(file.rules, rules):
                pins = {c: new for c, pin in pins.items() if (new := _current_pin(pin, judged.get(c)))}
            if len(pins) == len(file.pins):
                files[family] = FamilyPins(rules, file.rules_blessing, pins)
        goldens.write(files)
    return sorted(files)


def _holds(case: Judged | None) -> bool:
    return bool(case and not (case.waived_violations or case.is_unsound))


def _current_pin(pin: Pin, case: Judged | None) -> Pin | None:
    """The pin with today's canonical digest. None if this run did not emit what it pins."""
    if not isinstance(pin.content, Digests) or UNKNOWN in (pin.content.raw, pin.content.canonical):
        return pin
    emitted = case.outcome.content if case and case.outcome else None
    if not (case and isinstance(emitted, Digests)):
        return None
    if emitted.raw == pin.content.raw or (case.status is Status.COSMETIC and case.pin == pin):
        return replace(pin, content=Digests(pin.content.raw, emitted.canonical))
    return None
