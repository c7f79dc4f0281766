"""What an invariant is given, and what it gives back."""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from harness import kinds
from harness.emitter import Case
from harness.errors import GoldenError


@dataclass(frozen=True)
class Subject:
    """One output of one case."""

    case: Case
    output: str  # Empty unless the family has several outputs.
    kind: str
    text: str = field(repr=False)  # As emitted, before any scrub rule.
    compile: Callable[[], str] = field(repr=False, compare=False)

    @cached_property
    def assembly(self) -> str:
        """The machine code. Without a toolchain this raises, which makes the case an error."""
        return self.text if kinds.is_assembly(self.kind) else self.compile()


Invariant = Callable[[Subject], Iterable[str] | str | None]


def violations(invariant: Invariant, subject: Subject) -> list[str]:
    """Returns a message for each violation, a failed `assert` included. Other exceptions propagate."""
    messages: list[str] = []
    try:
        given: object = invariant(subject)
        if given is None:
            return []
        for message in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
            # An invariant that returns False must not count as satisfied.
            if not isinstance(message, str) or not message.strip():
                raise GoldenError(
                    f"the invariant {getattr(invariant, '__name__', invariant)} gave {message!r:.60}. "
                    "Give a message for each violation, or None if there is none."
                )
            messages.append(message)
    except AssertionError as error:
        messages.append(
            str(error) or traceback.extract_tb(error.__traceback__)[-1].line or "an assert failed"
        )
    return messages


def no_facts(arch: str, needed: str) -> str:
    """The violation for an arch that cannot be judged: passing it would be a guess."""
    if arch == "-":
        return f'cannot tell {needed}, since the case has no arch. Give it one, or set "target-cpu".'
    return f"cannot tell {needed} of {arch}. Add the arch to harness.llvm.archs.ARCHS in a family module."
