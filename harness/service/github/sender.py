"""The thread that empties the outbox. Each worker has one."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy.exc import DBAPIError

from harness.pins.db.connection import Database
from harness.report.terminal import printable
from harness.service import outbox
from harness.service.github.delivery import deliver
from harness.service.github.rest import GitHub, GitHubError, RateLimited
from harness.service.outbox import Lease, LeaseLost
from harness.service.settings import GitHubAccess, Settings

_log = logging.getLogger("uvicorn.error")

_POLL_SECONDS = 0.25
_BURST = 20  # Past this, GitHub asks for a second between posts.
_UNLOGGED_FAILURES = 4
_LONGEST_BACKOFF = 900


@contextmanager
def sending(settings: Settings, access: GitHubAccess, database: Database) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_run, args=(settings, access, database, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(5)  # A send that is cut short is repeated when its lease ends.


def _run(settings: Settings, access: GitHubAccess, database: Database, stop: threading.Event) -> None:
    pause, in_a_row = 0.0, 0
    with closing(GitHub(access)) as github:
        while not stop.wait(pause):
            try:
                if lease := outbox.claim(database):
                    _attempt(github, settings, lease)
                in_a_row = in_a_row + 1 if lease else 0
                pause = _POLL_SECONDS if not lease else 1 if in_a_row > _BURST else 0
            except LeaseLost:
                continue
            except DBAPIError:
                _log.warning("The database does not answer, so GitHub is told later.")
                pause = 5
            except Exception:  # The thread must outlive a bug. The lease spaces out the retries.
                _log.exception("Telling GitHub failed.")
                pause = 5


def _attempt(github: GitHub, settings: Settings, lease: Lease) -> None:
    try:
        deliver(github, settings, lease)
    except RateLimited as limit:
        _log.warning("GitHub's rate limit is reached, so the outbox waits for %.0f s.", limit.seconds)
        lease.pause_all(limit.seconds)
    except GitHubError as error:
        is_lasting = 400 <= error.status < 500 or lease.attempts >= _UNLOGGED_FAILURES
        news = printable(str(error)) if is_lasting else None
        if news and news != lease.error:
            _log.error("%s: %s was not sent: %s", lease.project, lease.what, news)
        # Repeating a request that GitHub calls invalid can get the token suspended.
        backoff = None if error.status == 422 else min(2**lease.attempts, _LONGEST_BACKOFF)
        lease.fail(news, backoff)
    else:
        lease.finish()
