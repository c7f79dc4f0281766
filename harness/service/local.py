"""The service for one person: it shows a checkout's latest drift, and accepting writes the pins."""

import os
import subprocess
import sys
import threading

from sqlalchemy import delete, select, update

from harness.gate.review import bundle
from harness.gate.review.saved import latest_run
from harness.outcomes import sha256
from harness.pins.db import pins
from harness.pins.db.connection import Database, batches
from harness.pins.db.models import LOCAL, ProjectRow
from harness.pins.goldens import Goldens
from harness.project import config
from harness.service import approvals, pinfiles, uploads
from harness.service.access import Caller
from harness.service.models import RunRow, StanceRow
from harness.service.settings import Checkout, Settings

_lock = threading.Lock()
_taken: dict[tuple[object, ...], int] = {}


def latest(database: Database, checkout: Checkout, caller: Caller) -> int | None:
    """The run of the last `check-golden`, if that failed. It also brings the coverage up to date."""
    project = config.load(checkout.root)
    with _lock:
        _index_pins(database, Goldens(project.goldens))
        path = latest_run(project)
        stat = path.stat() if path.exists() else None
        stamp = (checkout.root, stat and (stat.st_ino, stat.st_mtime_ns))
        if stamp not in _taken:
            _start_afresh(database)
            _taken.clear()
            _taken[stamp] = 0
            if stat:
                with bundle.opened(path) as saved:
                    for batch in batches(list(saved.texts.values()), 100):
                        uploads.take_texts(database, LOCAL, (packed() for packed in batch))
                    _taken[stamp] = uploads.take_run(database, caller, LOCAL, saved.run)
        return _taken[stamp] or None


def _start_afresh(database: Database) -> None:
    """Forgets all acceptances. They are in the pins by now, and the same drift again needs a new look."""
    with database.write(LOCAL) as connection:
        changes = connection.scalars(select(StanceRow.change_id).distinct()).all()
        connection.execute(delete(StanceRow))
        approvals.refresh(connection, LOCAL, changes)
        connection.execute(update(RunRow).where(RunRow.is_latest).values(is_latest=False))


def _index_pins(database: Database, goldens: Goldens) -> None:
    written = {family: goldens.pin_path(family).read_bytes() for family in goldens.families()}
    digests = {family: sha256(data) for family, data in written.items()}
    with database.write(LOCAL) as connection:
        if connection.scalar(select(ProjectRow.pin_files).where(ProjectRow.name == LOCAL)) != digests:
            known = pinfiles.indexed(connection, LOCAL, digests.values())
            files = {(family, d): goldens.read(family) for family, d in digests.items() if d not in known}
            pins.fill(connection, goldens, ())
            pinfiles.index(connection, LOCAL, files, ())
            connection.execute(update(ProjectRow).where(ProjectRow.name == LOCAL).values(pin_files=digests))


def write_pins(settings: Settings, checkout: Checkout) -> tuple[bool, str]:
    """Runs `rebless --approved`, so that all its checks apply. Gives its success and its output."""
    command = [sys.executable, "-P", "-c", "from harness.cli import rebless; rebless()"]
    done = subprocess.run(
        [*command, "--approved", "--server", f"{settings.url}/p/{LOCAL}"],
        cwd=checkout.root,
        env=os.environ | {config.TOKEN_VARIABLE: checkout.token, "NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    return not done.returncode, done.stdout
