"""The service with 100,000 pins and 1,000 runs: response times, a large approval, and 20 clients at once.

python benchmarks/service.py [DATABASE_URL]    The database must be empty. Default: a temporary SQLite file.
"""

import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import httpx
import zstandard

from harness.db.connection import Database
from harness.kinds import BUILT_IN
from harness.outcomes import Digests, sha256
from harness.pins import blessing, file
from harness.pins.file import FamilyPins, Pin
from harness.review.changes import Change
from harness.review.messages import Origin, RunUpload
from harness.service import access, accounts, uploads

FAMILIES, CASES, RUNS = 100, 1000, 1000
ARCHS = ("gfx90a", "gfx942", "gfx950", "gfx1151", "gfx1201")
RULES = {"compare": "canonical", "kind": "llvm", "canonicalizer": "llvm 1"}
BLESSING = "0" * 12


def module(case: str, edit: str) -> bytes:
    body = "".join(f"  %v{n + 1} = mul i32 %v{n}, {n + 3}\n" for n in range(300))
    return f'define i32 @"{case}"(i32 %x) {{\n  %v0 = {edit} i32 %x, 1\n{body}  ret i32 %v300\n}}\n'.encode()


def digests(text: bytes) -> Digests:
    return Digests(sha256(text), sha256(BUILT_IN["llvm"].canonical(text.decode()).encode()))


def cases_of(family: int) -> list[str]:
    return [f"family{family}/{ARCHS[n % 5]}/llvm{22 + n % 2}/n={n}" for n in range(CASES)]


def fill(database: Database) -> tuple[int, list[str], RunUpload]:
    """Every tenth run drifts in 100 cases, and the last in 1,000. Gives that, its keys and its upload."""
    ci, chance = access.Caller("CI", None, {}), random.Random(1)

    def send(texts: list[bytes]) -> list[str]:
        return uploads.take_texts(database, "bench", map(zstandard.compress, texts))

    old = {case: module(case, "add nsw") for case in cases_of(0)}
    send(list(old.values()))
    pinned = {case: digests(text) for case, text in old.items()}
    files = {}
    for family in range(FAMILIES):
        unused = (Digests(*(chance.randbytes(32).hex() for _ in "rc")) for _ in range(CASES))
        pins = {
            case: Pin(pinned.get(case, other), BLESSING)
            for case, other in zip(cases_of(family), unused, strict=True)
        }
        (files[f"family{family}"],) = send(
            [file.render(f"family{family}", FamilyPins(RULES, BLESSING, pins)).encode()]
        )
    record = blessing.Blessing(
        BLESSING, "First pins", "Author", datetime.now(UTC), None, False, None, "ci", {}, {}, {}
    )
    records = send([blessing.render(record).encode()])

    base = None
    for number in range(1, RUNS + 1):
        drifting = cases_of(0)[: CASES if number == RUNS else 100 if number % 10 == 0 else 0]
        new = {
            case: module(case, "add" if number == RUNS else ("sub", "xor", "or")[number % 3])
            for case in drifting
        }
        send(list(new.values()))
        emitted = {case: digests(text) for case, text in new.items()}
        upload = RunUpload(
            origin=Origin(
                title=f"Commit {number}",
                head=f"{number:040x}",
                base=base,
                pull_request=number if new else None,
                trunk=not new,
            ),
            passed=not new,
            cases=FAMILIES * CASES,
            rules=dict.fromkeys(files, RULES),
            pins=files,
            base_pins=files,
            records=records,
            emitted={case: file.render_content(each) for case, each in emitted.items()},
        )
        run = uploads.take_run(database, ci, "bench", upload)
        if not new:
            base = upload.origin.head
    return (
        run,
        [Change(case, pinned[case].canonical, BLESSING, emitted[case].canonical).key for case in new],
        upload,
    )


def timed(call: Callable[[], httpx.Response]) -> float:
    started = time.perf_counter()
    call().raise_for_status()
    return 1000 * (time.perf_counter() - started)


def measure(client: httpx.Client, gate: dict[str, str], run: int, keys: list[str], upload: RunUpload) -> None:
    api, page = "/api/v1/projects/bench", f"/p/bench/runs/{run}"
    cause = client.get(f"{api}/runs/{run}").json()["causes"][0]["id"]
    # One page of each form that the dashboard links to.
    pages, waiting = {}, ["/p/bench", page]
    for path in waiting:
        form = re.sub(r"\d[\da-f]*|family.*", "N", path.replace(cause, "1"))
        if form not in pages:
            pages[form] = path
            waiting += re.findall(r'href="(/p/bench[^"#&]*)"', client.get(path).text)
    calls = {f"GET {form}": partial(client.get, path) for form, path in pages.items()}
    calls["the gate's approval query, 1,000 changes"] = partial(
        client.post, f"{api}/approvals", json={"keys": keys}, headers=gate
    )
    calls["the gate's upload, repeated"] = partial(
        client.post, f"{api}/runs", json=upload.model_dump(), headers=gate
    )

    def decide(action: str) -> httpx.Response:
        return client.post(f"{api}/runs/{run}/decisions", json={"action": action, "causes": [cause]})

    approving = [timed(partial(decide, action)) for action in ("approve", "revoke") * 5 + ("approve",)][::2]
    print(f"{max(approving):7.0f} ms  approving 1,000 cases, slowest of {len(approving)}")
    for name, call in calls.items():
        times = [timed(call) for _ in range(40)]
        print(f"{statistics.quantiles(times, n=20)[-1]:7.0f} ms  {name}, 95th percentile")

    mixed = [*calls.values(), partial(decide, "approve")] * 20
    with ThreadPoolExecutor(20) as threads:
        errors = sum(threads.map(lambda call: call().is_error, mixed))
    print(f"{errors:7} errors in {len(mixed)} requests from 20 clients at once")


def main(url: str) -> None:
    with Database(url).opened() as database:
        database.share_with_readers()
        with database.write() as connection:
            accounts.set_project(connection, "bench", "bench")
            accounts.add_account(connection, "bench", "reviewer", ())
            accounts.set_role(connection, "bench", "bench", "reviewer", access.Role.REVIEWER)
            token = accounts.issue_token(connection, "bench", "bench", account="reviewer")[1]
            # Whoever uploads a run is an author, and may not approve it.
            ci_token = accounts.issue_token(connection, "bench", "gate", project="bench")[1]
            link = accounts.issue_link(connection, "bench", "reviewer")
        filled = fill(database)
    argv = [
        str(Path(sys.executable).with_name("golden")),
        "serve",
        "--port",
        "0",
        "--database",
        url,
        "--workers",
        "2",
    ]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, start_new_session=True) as server:
        try:
            assert server.stdout
            address, headers = server.stdout.readline().split()[-1], {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=address, headers=headers, timeout=120, trust_env=False) as client:
                client.get(f"/sign-in/link/{link}")
                measure(client, {"Authorization": f"Bearer {ci_token}"}, *filled)
        finally:
            os.killpg(server.pid, signal.SIGTERM)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else f"sqlite:///{folder}/bench.db")
