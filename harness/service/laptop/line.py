"""On a laptop, the line of pins is that of the checked-out commit, and then what is not committed yet."""

import threading

from sqlalchemy import select

from harness.history.git import Repository
from harness.history.line import LineCommit, PinLine, moves_of, pin_line
from harness.history.pins import blessings_at, pins_at, readable_pins
from harness.pins.db.columns import now
from harness.pins.db.models import LOCAL
from harness.pins.goldens import Goldens
from harness.project import config
from harness.service import trunk_line
from harness.service.context import Service
from harness.service.laptop import refreshing
from harness.service.models import TrunkCommitRow

UNCOMMITTED = ""

_lock = threading.Lock()
_stored: list[object] = []  # What the stored line was read from.


def update(service: Service) -> None:
    """It does nothing on a team's server."""
    if not (own := service.settings.checkout):
        return
    goldens, repository = Goldens(config.load(own.root).goldens), Repository.of(own.root)
    with _lock:
        stamp = [own.root, repository and repository.head, refreshing.index_pins(service.database, goldens)]
        if stamp == _stored:
            return
        with service.database.write(LOCAL) as connection:
            known = trunk_line.recent_commits(connection, LOCAL)
            line = pin_line(repository, known) if repository else PinLine(None, [], [], [])
            # Unlike a trunk, a checkout may go back to an earlier commit.
            since = TrunkCommitRow.project == LOCAL, TrunkCommitRow.sha == line.since
            trunk_line.cut_after(
                connection, LOCAL, connection.scalar(select(TrunkCommitRow.position).where(*since)) or 0
            )
            trunk_line.extend(connection, LOCAL, line)
            trunk_line.extend(connection, LOCAL, _uncommitted(goldens, repository))
        _stored[:] = stamp


def _uncommitted(goldens: Goldens, repository: Repository | None) -> PinLine:
    head = repository.head if repository else None
    texts = pins_at(repository, repository.head) if repository else {}
    old = {
        case: pin
        for family, text in texts.items()
        for case, pin in readable_pins(family, text.split("\n")).pins.items()
    }
    new = {case: pin for file in goldens.read_all().values() for case, pin in file.pins.items()}
    committed = blessings_at(repository, repository.head) if repository else set()
    added = [goldens.read_blessing(each) for each in sorted(goldens.blessing_ids() - committed)]
    moves = moves_of(
        {case: new.get(case) for case in old.keys() | new.keys() if old.get(case) != new.get(case)}, added
    )
    commit = LineCommit(UNCOMMITTED, now(), "Not committed", moves, [each.id for each in added])
    return PinLine(head, [commit] if moves else [], [], added)
