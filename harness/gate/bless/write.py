"""Writing a blessing: its texts, its record and its pins."""

import socket
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from harness import ids
from harness.causes.diff.signatures import digest
from harness.errors import GoldenError
from harness.gate.bless.choice import Choice
from harness.gate.bless.conflicts import ConflictingPins
from harness.gate.bless.llvm_verify import Verification
from harness.gate.bless.second_emission import Tools
from harness.gate.run import Run, has_rules
from harness.history.commit_graph import Commit
from harness.history.git import Repository
from harness.history.provenance import author
from harness.outcomes import Content, Failure
from harness.pins.blessing import Blessing
from harness.pins.db import connection, pins, texts
from harness.pins.file import FamilyPins, Pin
from harness.pins.goldens import Goldens
from harness.pins.journal import finish_blessings, is_unfinished, write_blessings
from harness.pins.verdict import Judged, Rules


@dataclass(frozen=True)
class TracedCommit:
    commit: Commit
    skipped: tuple[Commit, ...] = ()  # Commits that do not build, any of which may be the real origin.


@dataclass(frozen=True)
class Intent:
    reason: str
    link: str | None
    tools: Tools
    verified: Mapping[str, Verification]
    # By case, the commits that moved it, oldest first. None stands for the change that `reason` explains.
    origins: Mapping[str, Sequence[TracedCommit | None]] = field(default_factory=dict)
    rules: Mapping[str, Rules] = field(default_factory=dict)  # For imported families that are not declared.
    behaviours: Mapping[str, str] = field(default_factory=dict)  # By case, the emulator's verdict.


def write(run: Run, choice: Choice, intent: Intent, conflicted: ConflictingPins) -> list[Blessing]:
    """Writes one record for each origin, or none if another `rebless` has just blessed the same changes."""
    goldens = Goldens(run.project.goldens)
    chosen = choice.taken | choice.refreshed
    families = {*map(ids.family_of, chosen), *conflicted}
    state = run.project.state()
    if not (families or is_unfinished(state)):
        return []
    with goldens.lock():
        finish_blessings(goldens, state)
        # Read again under the lock, so that what another `rebless` wrote meanwhile is kept.
        present = set(goldens.families())
        files = {name: _current(name, run, goldens, conflicted) for name in families & present}
        changes = [case for case in chosen.values() if _is_open(case, files.get(ids.family_of(case.id)), run)]
        moved: dict[TracedCommit | None, list[Judged]] = defaultdict(list)
        for case in changes:
            for origin in intent.origins.get(case.id, [None]):
                moved[origin].append(case)
        records = {origin: _record(run, goldens, cases, intent, origin) for origin, cases in moved.items()}
        latest = {case.id: records[intent.origins.get(case.id, [None])[-1]].id for case in changes}

        # A cosmetic re-pin keeps its blessing, since what was blessed has not changed.
        entries = [
            (c.id, c.pin.blessing if c.pin and c.id in choice.refreshed else latest[c.id], _content(c))
            for c in changes
        ]
        if changes:
            files |= _applied(
                run, goldens, files, entries, {ids.family_of(c): b for c, b in latest.items()}, intent.rules
            )
            # Texts first: if the database cannot be used, nothing has been changed yet.
            with connection.transaction(state) as database:
                texts.store(database, [case.outcome for case in changes if case.outcome])
        write_blessings(goldens, state, list(records.values()), files)
        with connection.transaction(state) as database:
            pins.fill(database, goldens, entries)
    return list(records.values())


def _content(case: Judged) -> Content | None:
    content = case.outcome.content if case.outcome else None
    assert not isinstance(content, Failure)
    return content


def _current(family: str, run: Run, goldens: Goldens, conflicted: ConflictingPins) -> FamilyPins:
    if family in conflicted and goldens.read_sides(family) == conflicted[family]:
        return run.pinned[family]
    return goldens.read(family)


def _is_open(case: Judged, file: FamilyPins | None, run: Run) -> bool:
    """Whether the case still needs blessing. Raises if someone else has pinned other output meanwhile."""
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
    run: Run,
    goldens: Goldens,
    files: Mapping[str, FamilyPins],
    entries: Iterable[pins.PinEntry],
    new_ids: Mapping[str, str],
    undeclared: Mapping[str, Rules],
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
        declared = run.plan.families.get(family)
        if old and (not declared or has_rules(old, declared)):
            rules = old.rules  # An outdated header waits until all of its pins are up to date.
        else:
            rules = declared.rules if declared else undeclared[family]
        stands = old and old.rules == rules and old.rules_blessing in recorded
        applied[family] = FamilyPins(
            rules, old.rules_blessing if old and stands else new_ids[family], family_pins
        )
    return applied


def _record(
    run: Run, goldens: Goldens, changes: list[Judged], intent: Intent, origin: TracedCommit | None
) -> Blessing:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    ran: dict[str, Counter[str]] = defaultdict(Counter)
    for case in sorted(changes, key=lambda case: case.id):
        if verdict := intent.behaviours.get(case.id):
            ran[ids.family_of(case.id)][verdict] += 1
        counts[ids.family_of(case.id)][case.status.value] += 1
    who, repository = author(run.project.root), Repository.of(run.project.root)
    reason, commit = intent.reason, repository.head if repository else None
    if origin:
        reason, who, commit = (
            _traced_reason(origin, intent.reason, who),
            origin.commit.author,
            origin.commit.sha,
        )

    # The id leaves the time out, so that the same act writes the same pin files. It covers the
    # old pins with their blessings, so that going back and forth never repeats one.
    what = sorted((case.id, repr(case.pin), repr(_content(case))) for case in changes)
    blessing_id, taken = digest([reason, intent.link, who, *what])[:12], goldens.blessing_ids()
    while blessing_id in taken:
        blessing_id = digest([blessing_id])[:12]
    return Blessing(
        id=blessing_id,
        reason=reason,
        author=who,
        time=datetime.now(UTC),
        commit=commit,
        dirty=not origin and (not repository or repository.is_dirty(apart_from=goldens.folder)),
        link=intent.link,
        host=socket.gethostname(),
        tools=intent.tools,
        verified={flavor: each.for_record() for flavor, each in intent.verified.items()},
        changes={family: dict(sorted(count.items())) for family, count in counts.items()},
        behaviour={family: dict(sorted(count.items())) for family, count in ran.items()},
    )


def _traced_reason(origin: TracedCommit, reason: str, blesser: str) -> str:
    commit = origin.commit
    request = f" (pull request #{commit.pull_request})" if commit.pull_request else ""
    skipped = "".join(f", or {each.sha[:10]}, which does not build" for each in origin.skipped)
    traced = f"Traced to {commit.sha[:10]}{request}{skipped}. Blessed by {blesser}."
    return "\n\n".join(filter(None, [commit.subject, reason, traced]))
