"""The probe that runs both sides of a case on emulated lanes."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from harness import kinds
from harness.causes.pairs import Pair
from harness.lanes.verdicts import VERSION, Behaviour
from harness.outcomes import sha256
from harness.session import Session
from harness.subprocesses import mapped

_PAIRS_FOR_A_PROCESS = 4


def behaviours(pairs: Sequence[Pair], cache: Path | None, session: Session) -> dict[str, Behaviour]:
    """By case. Cases with the same two texts and arch are run once, and `cache` keeps the verdict."""
    runnable = [pair for pair in pairs if kinds.compiles(pair.kind)]
    keys = {pair.id: _key(pair) for pair in runnable}
    distinct = {keys[pair.id]: pair for pair in runnable}
    found = {key: known for key in distinct if cache and (known := _read(cache, key))}
    wanted = {key: pair for key, pair in distinct.items() if key not in found}
    for key, behaviour in zip(wanted, _judge_each(list(wanted.values()), session), strict=True):
        found[key] = behaviour
        if cache:
            _write(cache, key, behaviour)
    return {case: found[key] for case, key in keys.items()}


def _judge_each(pairs: list[Pair], session: Session) -> Iterator[Behaviour]:
    jobs = min(session.jobs, len(pairs) // _PAIRS_FOR_A_PROCESS)
    if jobs < 2:
        yield from session.progress(map(_judge, pairs), "Running", len(pairs)) if pairs else ()
        return
    import harness.lanes.judging  # noqa: F401  The forks then share one import of NumPy.

    with mapped(_judge, pairs, jobs, chunk=1) as results:
        yield from session.progress(results, "Running", len(pairs))


def _judge(pair: Pair) -> Behaviour:
    from harness.lanes.judging import judge  # A verdict from the cache needs no NumPy.

    return judge(pair.old.emitted(), pair.new.emitted(), pair.axes[0])


def _key(pair: Pair) -> str:
    sides = [sha256((side.unscrubbed or side.path).read_bytes()) for side in (pair.old, pair.new)]
    return sha256(ascii(("behaviour", VERSION, pair.axes[0], sides)).encode())


def _entry(cache: Path, key: str) -> Path:
    return cache / key[:2] / key[2:]


def _read(cache: Path, key: str) -> Behaviour | None:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        written_for, fields = json.loads(_entry(cache, key).read_bytes())
        return Behaviour.from_json(fields) if written_for == key else None
    return None


def _write(cache: Path, key: str, behaviour: Behaviour) -> None:
    """A cache that cannot be written changes no verdict."""
    entry = _entry(cache, key)
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        temporary = entry.with_suffix(f".{os.getpid()}")
        temporary.write_text(json.dumps([key, behaviour.to_json()]))
        temporary.replace(entry)
