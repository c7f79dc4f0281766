"""A long upload is answered with lines of progress, which the gate shows."""

import threading
from types import SimpleNamespace

import httpx2
import pytest

from harness.cli import frame
from harness.errors import GoldenError
from harness.gate.review import client
from harness.gate.review.api_models import EVENTS, FORMAT, Origin, RunUpload
from harness.gate.review.bundle import Bundle, TooLarge
from harness.service import guard, streaming

RUN = RunUpload(format=FORMAT, origin=Origin(), passed=True, cases=1, rules={}, pins={}, base_pins={})


@pytest.fixture
def upload(monkeypatch):
    """Uploads to a server that does `work`. Its answer comes a byte at a time."""
    monkeypatch.setenv("GOLDEN_TOKEN", "token")
    monkeypatch.setattr(client, "_RETRY_SECONDS", (0,))
    monkeypatch.setattr(streaming, "_SECONDS_BETWEEN_LINES", 0.001)

    def uploading(work, progress=None, lines=lambda all_of_them: all_of_them):
        def answer(_, request):
            if request.method == "GET":
                return httpx2.Response(200, json={"compiler": "submitter"}, headers=guard.HEADERS)
            assert request.headers["accept"] == EVENTS
            sent = lines(f"{event.model_dump_json()}\n".encode() for event in streaming._events(work))
            return httpx2.Response(200, content=(bytes([byte]) for line in sent for byte in line))

        monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", answer)
        return client.Client("http://127.0.0.1:1").upload(Bundle(RUN, {}), progress=progress)

    return uploading


def test_each_step_reaches_a_log_while_the_server_works_and_then_its_refusal(upload, monkeypatch, capsys):
    shown, clock = threading.Semaphore(0), iter(range(0, 10**6, 11))
    monkeypatch.setattr(frame, "time", SimpleNamespace(monotonic=clock.__next__))

    def work(progress):
        for _ in progress(range(2), "Diffing", 2):
            assert shown.acquire(timeout=60)
        raise TooLarge("one line\u2028and a surrogate \udc80")

    def progress(steps, title, total):
        for step in frame.progress(steps, title, total):
            shown.release()
            yield step

    with pytest.raises(GoldenError, match=r"answered 413: one line\u2028and a surrogate \\udc80"):
        upload(work, progress)
    assert capsys.readouterr().err == "Diffing: 1 of 2\nDiffing: 2 of 2\n"


def test_an_answer_with_no_end_is_tried_again_and_is_no_verdict(upload):
    attempts = []

    def work(_):
        attempts.append("Tried")
        raise GoldenError("never heard")

    with pytest.raises(GoldenError, match=r"cut short.*review was not checked"):
        upload(work, lines=lambda lines: [*lines][:-1])
    assert len(attempts) == 2
