"""Timing requests to a running service, and telling which of its routes were left out."""

import os
import re
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
from fastapi.routing import iter_route_contexts
from starlette.routing import compile_path

from harness.service.app import create
from harness.service.settings import Settings

GOLDEN = str(Path(sys.executable).with_name("golden"))
_MOST_REQUESTS, _SECONDS_EACH = 40, 1.0


def routes() -> dict[str, re.Pattern[str]]:
    """Every route of the application, as `METHOD /path/{parameter}`, with the requests that it takes."""
    found = {}
    app = create(Settings(database="sqlite:///never-opened.db", url="http://127.0.0.1"))
    for route in iter_route_contexts(app.routes):
        path = f"{route.path}" if route.methods else f"{route.path}/{{file:path}}"  # A mount has no methods.
        for method in {*(route.methods or ["GET"])} - {"HEAD"}:
            found[f"{method} {path}"] = re.compile(f"{method} {compile_path(path)[0].pattern[1:]}")
    return found


class Stopwatch:
    """Keeps each request's time under its route, and a note on what sets it apart."""

    def __init__(self, client: httpx2.Client, scale: float) -> None:
        self.client, self._scale, self._routes = client, scale, routes()
        self._times: dict[tuple[str, str], list[float]] = defaultdict(list)

    def once(self, method: str, path: str, note: str = "", refused: int = 0, **sent: Any) -> httpx2.Response:
        request = self.client.build_request(method, path, **sent)
        started = time.perf_counter()
        answer = self.client.send(request)
        taken = time.perf_counter() - started
        if (answer.status_code if answer.is_error else 0) != refused:
            sys.exit(f"{method} {path} answered {answer.status_code}: {answer.text[-2000:]}")
        asked = f"{method} {request.url.path}"
        route = next(name for name, pattern in self._routes.items() if pattern.match(asked))
        self._times[route, note].append(1000 * taken)
        return answer

    def often(self, method: str, path: str, note: str = "", **sent: Any) -> httpx2.Response:
        return [self.once(method, path, note, **sent) for _ in self.rounds()][-1]

    def rounds(self) -> Iterator[int]:
        """Slow work gets fewer, so that the benchmark ends."""
        deadline = time.monotonic() + _SECONDS_EACH
        for number in range(_MOST_REQUESTS):
            if number < 2 or (time.monotonic() < deadline and number < _MOST_REQUESTS * self._scale):
                yield number

    def untimed(self) -> set[str]:
        return self._routes.keys() - {route for route, _ in self._times}

    def report(self) -> None:
        if not self._times:
            return
        print(f"{'first':>8} {'p95':>8} {'total':>8} {'n':>5}  (ms; p95 is of the requests after the first)")
        for (route, note), (first, *later) in sorted(self._times.items(), key=lambda each: -max(each[1])):
            p95 = statistics.quantiles(later, n=20, method="inclusive")[-1] if later[1:] else sum(later)
            figures = f"{first:8.0f} {f'{p95:.0f}' if later else '-':>8} {first + sum(later):8.0f}"
            print(f"{figures} {len(later) + 1:5}  {route}{f'  [{note}]' * bool(note)}")


@contextmanager
def serving(
    *options: str, cwd: Path, env: Mapping[str, str] | None = None, scale: float = 1
) -> Iterator[tuple[Stopwatch, str]]:
    """Gives the link that `golden serve` printed, too."""
    argv, variables = [GOLDEN, "serve", "--port", "0", *options], {**os.environ, **(env or {})}
    with subprocess.Popen(
        argv, cwd=cwd, env=variables, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            assert server.stdout
            link = httpx2.URL(server.stdout.readline().split()[-1])
            with httpx2.Client(base_url=link.join("/"), timeout=1800, trust_env=False) as client:
                client.get("/health")  # Start-up is no part of any request.
                watch = Stopwatch(client, scale)
                try:
                    yield watch, link.path
                finally:
                    watch.report()
            print(f"{_peak_megabytes(server.pid):8} MB at the peak, in the server's largest process")
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def _peak_megabytes(pid: int) -> int:
    own = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return max([*(int(each) >> 10 for each in own), *(_peak_megabytes(int(each)) for each in children)])
