"""Who blessed a case, when and why."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from harness import ids
from harness.history.git import Repository
from harness.history.pins import pin_edits
from harness.history.provenance import blessing_commits
from harness.ids import Selection
from harness.outcomes import Content
from harness.pins.blessing import Blessing
from harness.pins.db import connection, pins
from harness.pins.goldens import Goldens
from harness.project.config import Project


@dataclass(frozen=True)
class LogEntry:
    blessing: Blessing
    committed_in: str | None
    pinned: dict[str, Content | None]  # By case. None is a removal.


@dataclass(frozen=True)
class Log:
    entries: list[LogEntry]  # Newest first.
    shallow: bool


def log(project: Project, selection: Selection) -> Log:
    goldens, repository = Goldens(project.goldens), Repository.of(project.root)
    # The database has entries from every branch, so the checked-out records select among them.
    records = {each: goldens.read_blessing(each) for each in goldens.blessing_ids()}
    present = goldens.families()
    families = {*present, *(family for record in records.values() for family in record.changes)}
    named = {ids.family_of(pattern) for pattern in selection.patterns}
    if named and named <= families:
        families = named

    commits = blessing_commits(repository, goldens) if repository else {}
    committed = _committed(repository, families, records, commits) if repository else {}
    pinned: dict[str, dict[str, Content | None]] = defaultdict(dict)
    with connection.transaction(project.state()) as database:
        for family in sorted(families):
            known = committed.get(family, [])
            current = goldens.read(family).pins if family in present else {}
            pins.fill(
                database, goldens, known + [(c, pin.blessing, pin.content) for c, pin in current.items()]
            )
            for case, blessing, content in pins.entries(database, family):
                if blessing in records:
                    pinned[blessing][case] = content
    selection.require_matches({case for cases in pinned.values() for case in cases})

    entries = [
        LogEntry(records[blessing], commits.get(blessing), selected)
        for blessing, cases in pinned.items()
        if (selected := {case: cases[case] for case in sorted(cases) if case in selection})
    ]
    entries.sort(key=lambda entry: entry.blessing.time.timestamp(), reverse=True)
    return Log(entries, bool(repository and repository.is_shallow()))


def _committed(
    repository: Repository,
    families: Collection[str],
    records: Mapping[str, Blessing],
    commits: Mapping[str, str],
) -> dict[str, list[pins.PinEntry]]:
    """By family, every pin that a commit added or removed, oldest first."""
    removers: dict[tuple[str, str], list[str]] = defaultdict(list)
    for blessing in records.keys() & commits.keys():
        for family, counts in records[blessing].changes.items():
            if counts.get("removed"):
                removers[commits[blessing], family].append(blessing)
    found: dict[str, list[pins.PinEntry]] = defaultdict(list)
    for edit in pin_edits(repository, sorted(families), [repository.head]):
        remover = removers.get((edit.commit, edit.family), [])
        for case, _, pin in edit.cases() if edit.from_first_parent else ():
            if pin:
                found[edit.family].append((case, pin.blessing, pin.content))
            elif len(remover) == 1:  # Records list no cases, so with two removing blessings neither is named.
                found[edit.family].append((case, remover[0], None))
    return found
