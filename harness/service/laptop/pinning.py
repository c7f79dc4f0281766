"""Blessing the changes that a page showed. It runs in its own process, since blessing forks."""

import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from pydantic import BaseModel, TypeAdapter

from harness import ids
from harness.causes.explanation import Explanation
from harness.errors import GoldenError, described
from harness.gate.bless.request import BlessRequest
from harness.gate.bless.run import Blessed, bless
from harness.gate.faults import faults_of
from harness.gate.review.origin import words
from harness.ids import Selection
from harness.outcomes import Digests, Refusal
from harness.pins.changes import ABSENT, state
from harness.project import config
from harness.session import Session

_LONGEST_MESSAGE = 4000
_LEFT = (
    "it goes with rules or outputs that were refused or have changed, or it is no longer declared. "
    "`check-golden` says what is left."
)


class PinningRequest(BaseModel):
    root: Path
    patterns: list[str]
    reason: str
    accepted: dict[str, str]  # By subject, the key of each change to pin.
    shown: dict[str, str]  # By subject, the new digest of every change that the page showed.


@dataclass(frozen=True)
class Attempt:
    """What blessing refused or found changed. It does not say what was pinned, since the pin files do."""

    refused: Mapping[str, str] = field(default_factory=dict)  # By subject, why.
    changed: frozenset[str] = frozenset()  # Cases whose output is no longer what the check saw.
    reason: str = ""  # As it was typed, so that trying again needs no retyping.


_ATTEMPT = TypeAdapter(Attempt)


def pin(order: PinningRequest) -> Attempt:
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(
        command, cwd=order.root, input=order.model_dump_json().encode(), capture_output=True
    )
    if done.returncode:
        error = (
            done.stderr.decode(errors="replace")[-_LONGEST_MESSAGE:].strip() or f"signal {-done.returncode}"
        )
        return Attempt(dict.fromkeys(order.accepted, f"blessing crashed: {error}"))
    return _ATTEMPT.validate_json(done.stdout)


def _attempt(order: PinningRequest) -> Attempt:
    try:
        request = BlessRequest(
            Selection(order.patterns), order.reason, changes=frozenset(order.accepted.values())
        )
        with Session.open() as session:
            blessed = bless(request, config.load(order.root), session, _NoPrompts())
    except (GoldenError, OSError) as error:
        return Attempt(dict.fromkeys(order.accepted, words(described(error), _LONGEST_MESSAGE)))
    changed = _changed(blessed.explanation, order)
    return Attempt(_refusals(blessed, order, changed), changed)


def _refusals(blessed: Blessed, order: PinningRequest, changed: frozenset[str]) -> dict[str, str]:
    """Why each accepted change was left, unless its own output has changed."""
    choice = blessed.selected.choice
    taken = {*choice.taken, *map(ids.family_of, choice.taken)}
    found = dict.fromkeys(order.accepted.keys() - taken - changed, _LEFT)
    found |= {case: each.message for each in choice.objections for case in each.cases}
    found |= {fault.case: fault.message for fault in faults_of(blessed.explanation.verdict)}
    return {
        subject: words(why, _LONGEST_MESSAGE) for subject, why in found.items() if subject in order.accepted
    }


def _changed(explanation: Explanation, order: PinningRequest) -> frozenset[str]:
    changed = set()
    for case in explanation.verdict.cases:
        if case.id not in order.shown:
            is_changed = case.differs and not case.failure
        elif case.outcome and isinstance(content := case.outcome.content, Digests | Refusal):
            is_changed = state(content, case.exact) != order.shown[case.id]
        else:
            is_changed = not case.failure and order.shown[case.id] != ABSENT
        if is_changed:
            changed.add(case.id)
    return frozenset(changed)


class _NoPrompts:
    """The order answers every question, so none is asked."""

    def tell(self, message: str) -> None:
        pass

    def _ask(self, *_: object, **__: object) -> NoReturn:
        raise GoldenError("there is no terminal to ask on. Run `rebless`.")

    show = accepted = confirm = reason = _ask


if __name__ == "__main__":
    sys.stdout.buffer.write(
        _ATTEMPT.dump_json(_attempt(PinningRequest.model_validate_json(sys.stdin.buffer.read())))
    )
