"""Talking to the service."""

import base64
import os
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import httpx2
from pydantic import BaseModel, TypeAdapter, ValidationError

from harness.errors import GoldenError
from harness.gate.review import api_models
from harness.gate.review.api_models import (
    EVENTS,
    FORMAT,
    FORMAT_HEADER,
    SAME_RELEASE,
    Approvals,
    ForkJob,
    ForkUpload,
    RunDetail,
    RunStatus,
    UploadEvent,
)
from harness.gate.review.bundle import Bundle, unpacked
from harness.project.config import TOKEN_VARIABLE
from harness.session import Progress

LOOPBACK = ("localhost", "127.0.0.1", "::1")
_BYTES_AT_ONCE = 4 << 20
_TEXTS_AT_ONCE = 2000
_DIGESTS_AT_ONCE = 20_000
_RETRY_SECONDS = (0.2, 1, 3)
_PASSING_STATUSES = (502, 503, 504)


class Client:
    """`url` is the server's, or a project's: `https://golden.example.com/p/compiler`."""

    def __init__(self, url: str) -> None:
        root, _, self._named = url.rstrip("/").partition("/p/")
        try:
            address = httpx2.URL(root)
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo:
            raise GoldenError(
                "--server takes a URL such as https://golden.example.com/p/PROJECT, with no password."
            )
        if address.scheme == "http" and address.host not in LOOPBACK:
            raise GoldenError(f"the token would cross the network to {root} in the clear. Use https.")
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (token.isascii() and token.isprintable() and token):
            raise GoldenError(f"the server needs a token. Set {TOKEN_VARIABLE}; its account page makes one.")
        self._root = root
        self._http = httpx2.Client(
            base_url=f"{root}/api/v1",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=httpx2.Timeout(600, connect=10),  # A request may wait for the write lock of a large run.
            # Loading the authorities takes 30 ms, and plain HTTP has no use for them.
            verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=address.host not in LOOPBACK,  # A proxy has no business with a local token.
        )

    @cached_property
    def project(self) -> str:
        """Asking proves the URL, the token and the release, so do it before any long work."""
        names = self._ask(self._project_names, "/projects", None)
        if self._named in names or (not self._named and len(names) == 1):
            return self._named or names[0]
        raise GoldenError(
            f"name one of this token's projects ({', '.join(names) or 'it has none'}), "
            f"as in --server {self._root}/p/NAME"
        )

    def _project_names(self, response: httpx2.Response) -> list[str]:
        if response.headers.get(FORMAT_HEADER) != str(FORMAT):
            raise self._stranger()
        return list(TypeAdapter(dict[str, str]).validate_json(response.read()))

    def passed_on_trunk(self) -> list[str]:
        """Commits, the latest first."""
        runs = self._call(list[RunStatus], f"/projects/{self.project}/runs?passed_on_trunk=true")
        return [run.head for run in runs if run.head]

    def trunk_commits(self) -> list[str]:
        return self._call(list[str], f"/projects/{self.project}/trunk-commits")

    def approvals(self, keys: Iterable[str]) -> Approvals:
        return self._call(Approvals, f"/projects/{self.project}/approvals", api_models.Keys(keys=list(keys)))

    def missing(self, digests: list[str]) -> Iterator[str]:
        for start in range(0, len(digests), _DIGESTS_AT_ONCE):
            asked = api_models.DigestList(digests=digests[start : start + _DIGESTS_AT_ONCE])
            yield from self._call(
                api_models.DigestList, f"/projects/{self.project}/texts/missing", asked
            ).digests

    def texts(self, digests: list[str]) -> Iterator[tuple[str, bytes]]:
        """For each digest that the server knows, a text that has it as its raw or its canonical digest."""
        for start in range(0, len(digests), api_models.TEXTS_PER_FETCH):
            asked = api_models.DigestList(digests=digests[start : start + api_models.TEXTS_PER_FETCH])
            found = self._call(api_models.FoundTexts, f"/projects/{self.project}/texts/fetch", asked)
            for digest, packed in found.texts.items():
                yield digest, unpacked(base64.b64decode(packed))

    def upload(
        self, bundle: Bundle, fork: ForkJob | None = None, progress: Progress | None = None
    ) -> RunDetail:
        """Sends only the texts that the server lacks. It is safe to repeat."""
        path, progress = f"/projects/{self.project}", progress or (lambda steps, *_: steps)
        lacking = [digest for digest in self.missing(list(bundle.texts)) if digest in bundle.texts]
        sending = progress(lacking, "Sending texts", len(lacking)) if lacking else ()
        for batch in _batches(bundle.texts[digest]() for digest in sending):
            self._call(api_models.DigestList, f"{path}/texts", api_models.Texts(texts=batch))
        read = partial(self._follow, progress)
        if fork:
            return self._ask(read, f"{path}/fork-runs", ForkUpload(**dict(fork), run=bundle.run), EVENTS)
        return self._ask(read, f"{path}/runs", bundle.run, EVENTS)

    def _follow(self, progress: Progress, response: httpx2.Response) -> RunDetail:
        """Shows the server's progress, until it gives the run."""
        events = map(UploadEvent.model_validate_json, _lines(response))
        for stage, alike in groupby(
            events, lambda event: event.step and (event.step.title, event.step.total)
        ):
            if stage:
                deque(progress(_ticks(alike), *stage), 0)
            elif (last := next(alike)).run:
                deque(events, 0)  # A proxy would take leaving before the end for an error.
                return last.run
            elif last.refused:
                raise self._refusal(last.refused.status, last.refused.detail[:1000])
        raise httpx2.RemoteProtocolError("its answer was cut short")

    def _call[T](self, answer: type[T], path: str, body: BaseModel | None = None) -> T:
        return self._ask(lambda response: TypeAdapter(answer).validate_json(response.read()), path, body)

    def _ask[T](
        self, read: Callable[[httpx2.Response], T], path: str, body: BaseModel | None, accept: str = "*/*"
    ) -> T:
        """Retries, since every request here is safe to repeat: texts and runs are stored by their digests.

        A timeout is not retried, since the server may still be at work.
        """
        method, content = ("POST", body.model_dump_json()) if body else ("GET", None)

        def attempt() -> T:
            with self._http.stream(method, path, content=content, headers={"Accept": accept}) as response:
                if response.status_code == httpx2.codes.OK:
                    return read(response)
                response.read()
            raise self._refusal(response.status_code, _complaint(response))

        try:
            for seconds in _RETRY_SECONDS:
                with suppress(httpx2.NetworkError, httpx2.RemoteProtocolError, _Unavailable):
                    return attempt()
                time.sleep(seconds)
            return attempt()
        except httpx2.HTTPError as error:
            raise GoldenError(
                f"cannot reach {self._root} ({error or type(error).__name__}), so review was not checked. "
                "Check the URL, and run again."
            ) from None
        except ValidationError:
            raise self._stranger() from None

    def _stranger(self) -> GoldenError:
        return GoldenError(
            f"{self._root} is no golden server of this release. {SAME_RELEASE}, or fix the URL."
        )

    def _refusal(self, status: int, why: str) -> GoldenError:
        error = _Unavailable if status in _PASSING_STATUSES else GoldenError
        return error(f"{self._root} answered {status}: {why}")


class _Unavailable(GoldenError):
    pass


def _lines(response: httpx2.Response) -> Iterator[bytes]:
    """The library's own lines also end at U+2028 and the like, which a JSON string may hold."""
    begun: list[bytes] = []
    for chunk in response.iter_bytes():
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            yield b"".join([*begun, ending])
            begun = []
        begun.append(rest)


def _ticks(events: Iterable[UploadEvent]) -> Iterator[int]:
    """One for each step that the server has done."""
    done = 0
    for event in events:
        if event.step:
            yield from range(done, done := event.step.done)


def _complaint(response: httpx2.Response) -> Any:
    try:
        return str(response.json()["detail"])[:1000]
    except ValueError, KeyError, TypeError:
        if response.is_server_error:
            return f"{response.reason_phrase}. The server or its proxy failed. Run the gate again."
        return f"{response.reason_phrase}. Check the URL."


def _batches(texts: Iterable[bytes]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for packed in texts:
        if batch and (size + len(packed) > _BYTES_AT_ONCE or len(batch) == _TEXTS_AT_ONCE):
            yield batch
            batch, size = [], 0
        batch.append(base64.b64encode(packed).decode())
        size += len(packed)
    if batch:
        yield batch
