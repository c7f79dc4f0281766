"""What CI, a reviewer and an admin ask of the service: between them, every route."""

import base64
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from html import unescape
from typing import Any

from service_inputs import Suite
from service_timing import Stopwatch

from harness.gate.review.api_models import MAX_CHANGES, MAX_REQUEST, ForkUpload, RunUpload
from harness.pins.db.connection import batches
from harness.wording import counted

PROJECT, ON_GITHUB = "bench", "on-github"
API, PAGES = f"/api/v1/projects/{PROJECT}", f"/p/{PROJECT}"


@dataclass(frozen=True)
class Drift:
    """The run under review."""

    path: str  # Within a project.
    causes: list[str]  # The widest first.
    case: str
    keys: list[str]

    @property
    def cause(self) -> str:
        return self.causes[0]


def send_texts(watch: Stopwatch, api: str, packed: dict[str, bytes], ci: dict[str, str]) -> None:
    for digests in batches(list(packed), 20_000):  # The sizes are the gate's.
        answer = watch.once("POST", f"{api}/texts/missing", json={"digests": digests}, headers=ci)
        for batch in batches(list[str](answer.json()["digests"]), 2000):
            texts = [base64.b64encode(packed[digest]).decode() for digest in batch]
            watch.once("POST", f"{api}/texts", json={"texts": texts}, headers=ci)


def upload_fork(watch: Stopwatch, suite: Suite, fork: ForkUpload) -> None:
    """To a project of its own, so that the stand-in for GitHub hears of no other run."""
    api, named = f"/api/v1/projects/{ON_GITHUB}", [*fork.run.pins.values(), *fork.run.records]
    send_texts(watch, api, {digest: suite.unsent[digest] for digest in named}, {})
    watch.often(
        "POST", f"{api}/fork-runs", "passes; the first brings the pins", json=fork.model_dump(mode="json")
    )


def upload(watch: Stopwatch, suite: Suite, ci: dict[str, str]) -> Drift:
    def send(run: RunUpload, note: str) -> Any:
        send_texts(watch, API, suite.unsent, ci)
        suite.unsent.clear()
        return watch.once("POST", f"{API}/runs", note, json=run.model_dump(mode="json"), headers=ci).json()

    for run in suite.earlier_runs():
        send(run, "passes; the first brings the pins" if run.passed else "an earlier drift")
    run, keys = suite.last_run()
    stored = send(run, f"{len(keys):,} changes, analysed")
    causes = [each["id"] for each in sorted(stored["causes"], key=lambda each: -len(each["cases"]))]
    watch.often(
        "POST",
        f"{API}/runs",
        f"{len(keys):,} changes, repeated",
        json=run.model_dump(mode="json"),
        headers=ci,
    )
    return Drift(f"/runs/{stored['id']}", causes, suite.changing[-1], keys)


def run_pages(watch: Stopwatch, root: str, drift: Drift, state: str) -> None:
    run = root + drift.path
    watch.often("GET", run, state)
    watch.often("GET", f"{run}/causes/{drift.cause}", state)
    watch.often("GET", f"{run}/case", state, params={"case": drift.case})


def browse(watch: Stopwatch, suite: Suite, drift: Drift) -> None:
    run, cause = PAGES + drift.path, f"{PAGES}{drift.path}/causes/{drift.cause}"
    run_pages(watch, PAGES, drift, "pending")
    for path, query in (
        (run, {"family": "family0", "arch": "gfx942"}),
        (run, {"state": "pending", "q": "n=1"}),
        (cause, {"page": "1000", "view": "split"}),
        (cause, {"tab": "asm"}),
        (cause, {"arch": "gfx942", "open": "0-500"}),
        (f"{PAGES}/cases", {"prefix": drift.case}),
        (f"{PAGES}/cases", {"prefix": "no such case"}),
        (f"{PAGES}/cases", {"q": "GFX942 *n=?x"}),
        (f"{PAGES}/history", {"case": drift.case}),
        (f"{PAGES}/drift", {"family": "family0"}),
    ):
        watch.often("GET", path, " ".join(f"{name}={value}" for name, value in query.items()), params=query)
    for number in watch.rounds():  # As with the `n` key, no diff is asked for twice running.
        case = suite.changing[number % len(suite.changing)]
        watch.once("GET", cause, "the next case", params={"case": case})
    text = f"/texts/{suite.pinned[drift.case].raw}"
    watch.often("POST", f"{API}/texts/fetch", json={"digests": [suite.pinned[drift.case].raw]})
    for page in ("", "/cases", "/coverage", "/drift", "/audit", "/access", text):
        watch.often("GET", PAGES + page)
    for path in ("/", "/account", "/sign-in", "/health", "/openapi.json", "/static/style.css"):
        watch.often("GET", path)
    for path in ("/api/v1/projects", f"{API}/runs", f"{API}/trunk-commits", f"{API}/audit", f"{API}/tokens"):
        watch.often("GET", path)
    watch.often("GET", f"{API}/runs", "passed on the trunk", params={"passed_on_trunk": True})


def review(watch: Stopwatch, drift: Drift, ci: dict[str, str]) -> None:
    changes, csrf = f"{len(drift.keys):,} changes", csrf_field(watch)

    def ask(state: str) -> None:
        watch.often("POST", f"{API}/approvals", f"{changes}, {state}", json={"keys": drift.keys}, headers=ci)
        watch.often("GET", API + drift.path, state)

    def by_form(action: str, note: str, **chosen: str) -> None:
        form = csrf | {"action": action, "comment": "Looked at"} | chosen
        watch.once("POST", f"{PAGES}{drift.path}/decisions", f"{action} {note}", data=form)

    ask("pending")
    for _ in watch.rounds():
        for action in ("reject", "revoke", "approve"):
            by_form(action, "one case", case=drift.case)
            watch.once("GET", f"{PAGES}{drift.path}/causes/{drift.cause}", "after a decision")
    for _ in watch.rounds():
        for action in ("approve", "revoke"):
            decision = {"action": action, "causes": drift.causes}
            watch.once(
                "POST",
                f"{API}{drift.path}/decisions",
                f"{action} {changes}, {counted(len(drift.causes), 'cause')}",
                json=decision,
            )
    by_form("approve", changes, cause=drift.cause)
    watch.client.post(
        f"{API}{drift.path}/decisions", json={"action": "approve", "causes": drift.causes[1:] or drift.causes}
    )
    run_pages(watch, PAGES, drift, "approved")
    ask("approved")
    watch.once("POST", f"{PAGES}{drift.path}/dismiss", data=csrf)


def administer(watch: Stopwatch, new_link: Callable[[], str]) -> None:
    for _ in watch.rounds():
        csrf = csrf_field(watch)
        watch.once("PUT", f"{API}/members/author", json={"role": "viewer"})
        promotion = {"account": "author", "was": "viewer", "role": "reviewer"}
        watch.once("POST", f"{PAGES}/members", data=csrf | promotion)
        token = watch.once("POST", f"{API}/tokens", json={"label": "new"}).json()
        watch.once("DELETE", f"{API}/tokens/{token['id']}")
        for holder, listing in ((PAGES, f"{PAGES}/access"), ("/account", "/account")):
            watch.once("POST", f"{holder}/tokens", data=csrf | {"label": "new"})
            newest = re.findall(r'action="([^"]*/revoke)"', watch.client.get(listing).text)[-1]
            watch.once("POST", newest, data=csrf)
        watch.once("POST", "/sign-out", data=csrf)
        provider = watch.once("GET", "/sign-in/provider").headers["location"]
        watch.once("GET", watch.client.get(provider).headers["location"])
        watch.once("GET", link := f"/sign-in/link/{new_link()}")
        watch.once("POST", link)


def exceed_limits(watch: Stopwatch, drift: Drift) -> None:
    keys = {"keys": drift.keys[:1] * (MAX_CHANGES + 1)}
    watch.once("POST", f"{API}/approvals", "refused: too many changes", refused=413, json=keys)
    watch.once("POST", f"{API}/runs", "refused: too large", refused=413, content=bytes(MAX_REQUEST + 1))


def crowd(watch: Stopwatch, drift: Drift, ci: dict[str, str]) -> str:
    """Twenty clients at once. Gives how that went."""
    client, run = watch.client, PAGES + drift.path
    decision = {"action": "approve", "cases": [drift.case]}

    def visit(_: int) -> list[bool]:
        answers = [
            *map(client.get, (PAGES, run, f"{run}/causes/{drift.cause}", f"{PAGES}/coverage")),
            client.post(f"{API}/approvals", json={"keys": drift.keys[:1000]}, headers=ci),
            client.post(f"{API}{drift.path}/decisions", json=decision),
        ]
        return [answer.is_error for answer in answers]

    with ThreadPoolExecutor(20) as threads:
        errors = [error for _ in watch.rounds() for each in threads.map(visit, range(20)) for error in each]
    return f"{sum(errors):8} errors in {len(errors):,} requests from 20 clients at once"


def csrf_field(watch: Stopwatch) -> dict[str, str]:
    return {
        "csrf": unescape(re.findall(r'name="csrf" value="([^"]*)"', watch.client.get("/account").text)[0])
    }
