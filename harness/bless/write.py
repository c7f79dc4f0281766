"""Writing a blessing: its texts, its record and its pins."""

import socket
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from harness import ids
from harness.bless.choice import Choice
from harness.bless.confirm import Tools
from harness.bless.mend import Sides
from harness.bless.verify import Verification
from harness.causes.signatures import digest
from harness.db import connection, pins, texts
from harness.errors import GoldenError
from harness.gate import Run
from harness.history.git import Repository
from harness.history.provenance import author
from harness.outcomes import Content, Failure
from harness.pins.blessing import Blessing
from harness.pins.file import FamilyPins, Pin
from harness.pins.goldens import Goldens
from harness.verdict import Judged


@dataclass(frozen=True)
class Intent:
    reason: str
    link: str | None
    tools: Tools
    verified: Mapping[str, Verification]


def write(run: Run, choice: Choice, intent: Intent, conflicted: Sides) -> Blessing | None:
    """None if there was nothing to record, as when another `rebless` has just done the same."""
    goldens = Goldens(run.project.goldens)
    chosen = choice.taken | choice.refreshed
    families = {*map(ids.family_of, chosen), *conflicted}
    if not families:
        return None
    with goldens.lock():
        # Read again under the lock, so that what another `rebless` wrote meanwhile is kept.
        present = set(goldens.families())
        files = {name: _current(name, run, goldens, conflicted) for name in families & present}
        changes = [case for case in chosen.values() if _is_open(case, files.get(ids.family_of(case.id)), run)]
        record = _record(run, goldens, changes, intent) if changes else None

        entries = []
        if record:
            # A cosmetic re-pin keeps its blessing, since what was blessed has not changed.
            entries = [
                (c.id, c.pin.blessing if c.pin and c.id in choice.refreshed else record.id, _content(c))
                for c in changes
            ]
            files |= _applied(run, goldens, files, entries, record.id)
            # Texts first: if the database cannot be used, nothing has been changed yet.
            with connection.transaction(run.project.state()) as database:
                texts.store(database, [case.outcome for case in changes if case.outcome])
        goldens.write(record, files)
        with connection.transaction(run.project.state()) as database:
            pins.fill(database, goldens, entries)
    return record


def _content(case: Judged) -> Content | None:
    content = case.outcome.content if case.outcome else None
    assert not isinstance(content, Failure)
    return content


def _current(family: str, run: Run, goldens: Goldens, conflicted: Sides) -> FamilyPins:
    if family in conflicted and goldens.read_sides(family) == conflicted[family]:
        return run.pinned[family]
    return goldens.read(family)


def _is_open(case: Judged, file: FamilyPins | None, run: Run) -> bool:
    family = ids.family_of(case.id)
    pin, judged = file.pins.get(case.id) if file else None, run.pinned.get(family)
    rules = run.plan.families[family].rules if family in run.plan.families else None
    if not file or file.rules in (rules, judged and judged.rules):
        if pin == case.pin:
            return True
        if (pin and pin.content) == _content(case):
            return False
    raise GoldenError(f"the pin of {case.id} changed while this ran. Nothing was written; run it again.")


def _applied(
    run: Run, goldens: Goldens, files: Mapping[str, FamilyPins], entries: Iterable[pins.Entry], new_id: str
) -> dict[str, FamilyPins]:
    changed: dict[str, dict[str, Pin]] = {}
    for case, blessing, content in entries:
        family = ids.family_of(case)
        if family not in changed:
            changed[family] = dict(files[family].pins) if family in files else {}
        if content:
            changed[family][case] = Pin(content, blessing)
        else:
            del changed[family][case]

    recorded, applied = goldens.blessing_ids(), {}
    for family, family_pins in changed.items():
        old = files.get(family)
        rules = run.plan.families[family].rules if family in run.plan.families else files[family].rules
        stands = old and old.rules == rules and old.rules_blessing in recorded
        applied[family] = FamilyPins(rules, old.rules_blessing if old and stands else new_id, family_pins)
    return applied


def _record(run: Run, goldens: Goldens, changes: list[Judged], intent: Intent) -> Blessing:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in sorted(changes, key=lambda case: case.id):
        counts[ids.family_of(case.id)][case.status.value] += 1
    who, repository = author(run.project.root), Repository.of(run.project.root)

    # The id leaves the time out, so that the same act writes the same pin files. It covers the
    # old pins with their blessings, so that going back and forth never repeats one.
    what = sorted((case.id, repr(case.pin), repr(_content(case))) for case in changes)
    blessing_id, taken = digest([intent.reason, intent.link, who, *what])[:12], goldens.blessing_ids()
    while blessing_id in taken:
        blessing_id = digest([blessing_id])[:12]
    return Blessing(
        id=blessing_id,
        reason=intent.reason,
        author=who,
        time=datetime.now(UTC),
        commit=repository.head if repository else None,
        dirty=not repository or repository.is_dirty(apart_from=goldens.folder),
        link=intent.link,
        host=socket.gethostname(),
        tools=intent.tools,
        verified={flavor: each.for_record() for flavor, each in intent.verified.items()},
        changes={family: dict(sorted(count.items())) for family, count in counts.items()},
    )
