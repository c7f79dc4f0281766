"""What emitting gives, and what a pin keeps of it."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import Literal, NamedTuple

from harness.errors import BadArtifact

MAX_FILE = 256 << 20
_READ_AT_LEAST = 1 << 16
_LONGEST_HELD = 1 << 10
UNKNOWN = "-"
"""The digest that an imported pin lacks."""
INSTALLED = "installed packages"
"""The entry among an outcome's tools that lists the imported packages that are not the project's own."""
ALL_PACKAGES = "all Python packages"
"""The tool of a test suite that writes `[[files]]`."""
DIGEST, UNREADABLE = "sha256:", "unreadable"
"""How the version of a tool that tells none starts, and what it is if the tool cannot be read either."""


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decoded(data: bytes) -> str:
    """Keeps bytes that are not UTF-8, since they count in the digests."""
    return data.decode(errors="surrogateescape")


class Held(NamedTuple):
    """A short text, in place of its file. It takes about as much memory as a path does, and far less time."""

    data: bytes

    @property
    def name(self) -> str:
        """As for a file in a folder of texts, which are named by their digests."""
        return sha256(self.data)

    def read_bytes(self) -> bytes:
        return self.data

    def unlink(self) -> None:
        """There is no file to remove."""


TextFile = Path | Held


def _written(path: Path, data: bytes) -> TextFile:
    if len(data) <= _LONGEST_HELD:
        return Held(data)
    path.write_bytes(data)
    return path


def size_of(path: TextFile) -> int:
    return len(path.data) if isinstance(path, Held) else path.stat().st_size


def read_bytes(path: TextFile) -> bytes:
    """Raises BadArtifact for a file that is too large, without reading it."""
    if isinstance(path, Held):
        return path.data
    with FileIO(path) as file:  # A buffer would cost more than reading a small file does.
        size, parts, read = os.fstat(file.fileno()).st_size, [], 0
        # A pipe has no size, so read on up to the limit.
        while max(size, read) <= MAX_FILE and (part := file.read(max(size, _READ_AT_LEAST))):
            parts.append(part)
            read += len(part)
    if max(size, read) > MAX_FILE:
        raise BadArtifact(f"{path} is over the limit of {MAX_FILE >> 20} MB. Split it.")
    return b"".join(parts)


def read_text(path: TextFile) -> str:
    return decoded(read_bytes(path))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class _Sent:
    """For what passes between processes for each case. By default, a frozen dataclass is slow to pickle."""

    __slots__: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple([getattr(self, name) for name in self.__slots__])


@dataclass(frozen=True, slots=True)
class Digests(_Sent):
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


def render_content(content: Content) -> str:
    if isinstance(content, Refusal):
        return f"refused {json.dumps(content.reason)}"
    return f"{content.raw} {content.canonical}"


def deciding(content: Content | Failure, exact: bool) -> str | Refusal | Failure:
    """What must stay the same for a case to pass."""
    if isinstance(content, Digests):
        return content.raw if exact else content.canonical
    return content


@dataclass(frozen=True, slots=True)
class Artifact(_Sent):
    """Where an output's text is. All but short texts stay on disk, so that memory grows little with a run."""

    path: TextFile
    unscrubbed: TextFile | None = None  # If scrubbing changed it.
    canonical: TextFile | None = None  # If only the user's code can compute it.

    @classmethod
    def write(
        cls, path: Path, text: bytes, unscrubbed: bytes | None = None, canonical: bytes | None = None
    ) -> "Artifact":
        def beside(suffix: str, data: bytes | None) -> TextFile | None:
            return None if data is None else _written(path.with_name(path.name + suffix), data)

        return cls(_written(path, text), beside(".unscrubbed", unscrubbed), beside(".canonical", canonical))

    def text(self) -> str:
        return read_text(self.path)

    def emitted(self) -> str:
        """The text before scrubbing, which is the one that compiles."""
        return read_text(self.unscrubbed or self.path)


@dataclass(frozen=True, slots=True)
class Violation:
    """A fault that is judged apart from the pins, so that no blessing clears it."""

    check: Literal["parity", "invariant"]
    name: str  # Of the engine or the invariant.
    message: str
    texts: tuple[Artifact, Artifact] | None = None  # The reference's and the engine's.
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Outcome(_Sent):
    """One output of one case."""

    id: str
    content: Content | Failure
    artifact: Artifact | None = None
    violations: tuple[Violation, ...] = ()
    tools: Mapping[str, str] = field(default_factory=dict)  # Versions by name. A check tells each only once.
    outside: frozenset[str] = frozenset()  # The names of the tools that are not in the checkout.
    unwatched: str = ""  # Why it may have used tools that nothing saw.
