"""Asks the emulator one question about many cases: once for equal inputs, on all cores or on a cluster."""

import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harness import limits
from harness.llvm.toolchains.compilers import Compilers, Delegated
from harness.llvm.toolchains.settings import ToolchainSettings
from harness.outcomes import Artifact, sha256
from harness.session import Session
from harness.shipped import code_stamp
from harness.subprocesses import mapped

_CASES_FOR_A_PROCESS = 4

Question = Callable[..., Any]
"""A function of `lanes.questions`."""


class Inputs(NamedTuple):
    arch: str
    texts: Sequence[Artifact]  # In the order of the question's parameters.


def answers(
    question: Question, cases: Mapping[str, Inputs], settings: ToolchainSettings, session: Session, title: str
) -> dict[str, Any]:
    """By case. The settings' cache keeps each answer."""
    cache = settings.cache
    keys = {case: _key(question, inputs) for case, inputs in cases.items()}
    distinct = {keys[case]: inputs for case, inputs in cases.items()}
    found = {key: known for key in distinct if cache and (known := _read(cache, key)) is not None}
    if wanted := {key: inputs for key, inputs in distinct.items() if key not in found}:
        asked = _ask_each(question, list(wanted.values()), settings, session.jobs)
        for key, answer in zip(wanted, session.progress(asked, title, len(wanted)), strict=True):
            found[key] = answer
            if cache:
                _write(cache, key, answer)
    return {case: found[key] for case, key in keys.items()}


def _ask_each(
    question: Question, cases: list[Inputs], settings: ToolchainSettings, jobs: int
) -> Iterator[Any]:
    if isinstance(settings, Delegated):
        yield from Compilers(settings).map(partial(_ask, partial(settings.emulate, question)), cases, jobs)
    elif (jobs := min(jobs, len(cases) // _CASES_FOR_A_PROCESS)) < 2:
        yield from map(partial(_ask, question), cases)
    else:
        import harness.lanes.judging  # noqa: F401  The forks then share one import of NumPy.

        with mapped(partial(_ask, question), cases, jobs, chunk=1) as results:
            yield from results


def _ask(question: Question, inputs: Inputs) -> Any:
    return question(inputs.arch, *(text.emitted() for text in inputs.texts))


def _key(question: Question, inputs: Inputs) -> str:
    digests = [sha256((text.unscrubbed or text.path).read_bytes()) for text in inputs.texts]
    return sha256(ascii((question.__name__, code_stamp(), inputs.arch, digests)).encode())


def _entry(cache: Path, key: str) -> Path:
    return cache / key[:2] / key[2:]


def _read(cache: Path, key: str) -> Any:
    # zlib's checksum catches damage, and the key inside catches a file in the wrong place.
    with suppress(OSError, zlib.error, ValueError, TypeError):
        written_for, answer = json.loads(zlib.decompress(_entry(cache, key).read_bytes()))
        if written_for == key:
            limits.mark_used(_entry(cache, key))
            return answer
    return None


def _write(cache: Path, key: str, answer: Any) -> None:
    """A cache that cannot be written changes no verdict."""
    entry = _entry(cache, key)
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        temporary = entry.with_suffix(f".{os.getpid()}")
        size = temporary.write_bytes(zlib.compress(json.dumps([key, answer]).encode(), 1))
        temporary.replace(entry)
        limits.MACHINE.added(cache, size)
