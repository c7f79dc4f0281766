"""What emitting gives, and what a pin keeps of it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decoded(data: bytes) -> str:
    """Bytes that are not UTF-8 survive, since every byte of a string counts."""
    return data.decode(errors="surrogateescape")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True, slots=True)
class Digests:
    raw: str
    canonical: str


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: str


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    detail: str = ""  # The traceback, and what the emitter printed.


Content = Digests | Refusal


def deciding(content: Content | Failure, exact: bool) -> str | Refusal | Failure:
    """What must stay the same for a case to pass."""
    if isinstance(content, Digests):
        return content.raw if exact else content.canonical
    return content


@dataclass(frozen=True, slots=True)
class Artifact:
    """Where an output's text is. Text stays on disk so that memory does not grow with a run."""

    path: Path
    unscrubbed: Path | None = None  # If scrubbing changed it.
    canonical: Path | None = None  # If only the user's code can compute it.

    @classmethod
    def write(cls, path: Path, text: bytes, unscrubbed: bytes | None, canonical: bytes | None) -> "Artifact":
        def beside(suffix: str, data: bytes | None) -> Path | None:
            if data is None:
                return None
            file = path.with_name(path.name + suffix)
            file.write_bytes(data)
            return file

        path.write_bytes(text)
        return cls(path, beside(".unscrubbed", unscrubbed), beside(".canonical", canonical))

    def text(self) -> str:
        return decoded(self.path.read_bytes())


@dataclass(frozen=True, slots=True)
class Outcome:
    """One output of one case."""

    id: str
    content: Content | Failure
    artifact: Artifact | None = None
    tools: Mapping[str, str] = field(default_factory=dict)
