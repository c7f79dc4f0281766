"""What an LLVM can answer about a module."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Accepted:
    """The module parses and passes the verifier."""


@dataclass(frozen=True, slots=True)
class Assembly:
    text: str


@dataclass(frozen=True, slots=True)
class Rejected:
    """The module is at fault. The message is LLVM's."""

    message: str


@dataclass(frozen=True, slots=True)
class Unavailable:
    """There is no answer, for or against the module. The reason names the next step."""

    reason: str


LlvmAnswer = Accepted | Assembly | Rejected | Unavailable
