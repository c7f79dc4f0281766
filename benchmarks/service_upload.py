"""Times one large upload, by the gate's own client, to a team server with one worker."""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from service import new_database
from service_inputs import SHAPES, Suite
from service_timing import serving

from harness.gate.review.api_models import RunUpload
from harness.gate.review.bundle import Bundle
from harness.gate.review.client import Client
from harness.pins.db.connection import Database
from harness.project.config import TOKEN_VARIABLE
from harness.service import accounts


def server_seconds() -> float:
    """The CPU time of this process's child, and of all that the child has waited for."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15] for pid in children)
    return sum(int(ticks) for each in fields for ticks in each) / os.sysconf("SC_CLK_TCK")


def upload(client: Client, suite: Suite, run: RunUpload) -> None:
    heard, stages = [time.perf_counter()], defaultdict[str, float](float)
    cpu = [server_seconds()]

    def progress[T](steps: Iterable[T], title: str, total: int) -> Iterator[T]:
        for step in steps:
            if (now := time.perf_counter()) > heard[-1] + 0.1:
                stages[title] += now - heard[-1]
                heard.append(now)
            yield step
        if title == "Sending texts":
            cpu.append(server_seconds())

    texts = {digest: partial(bytes, packed) for digest, packed in suite.unsent.items()}
    stored = client.upload(Bundle(run, texts), progress=progress)
    heard.append(time.perf_counter())
    print(f"{heard[-1] - heard[0]:8.1f} s for {stored.changes:,} changes and {len(texts):,} texts")
    for title, seconds in stages.items():
        print(f"{seconds:12.1f} s  {title}")
    print(f"{max(b - a for a, b in pairwise(heard)):8.1f} s at most with no progress to show")
    print(f"{cpu[-1] - cpu[0]:8.1f} s of the server's CPU for the texts")
    print(f"{server_seconds() - cpu[-1]:8.1f} s of the server's CPU for the run, in all its processes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thousands", type=int, default=100, help="of changes")
    parser.add_argument("--postgres", metavar="URL", help="of a user who may create databases")
    options = parser.parse_args()
    suite = Suite(replace(SHAPES["many-changes"], families=options.thousands, drifting=options.thousands))
    with (
        tempfile.TemporaryDirectory(prefix="golden-benchmark-") as folder,
        new_database(options.postgres, Path(folder)) as url,
    ):
        with Database(url).opened() as database, database.write() as connection:
            accounts.set_project(connection, "bench", "bench")
            os.environ[TOKEN_VARIABLE] = accounts.issue_token(connection, "bench", "ci", project="bench")[1]
        with serving("--database", url, cwd=Path(folder)) as (watch, _):
            client = Client(str(watch.client.base_url))
            for run in suite.earlier_runs():
                client.upload(Bundle(run, {d: partial(bytes, packed) for d, packed in suite.unsent.items()}))
                suite.unsent.clear()
            upload(client, suite, suite.last_run()[0])


if __name__ == "__main__":
    main()
