"""The cache's main file: the current state, then earlier ones. Each is a checksum, then JSON."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import limits
from harness.emit.worker.trace.facts import Facts
from harness.files import write_atomically
from harness.outcomes import Failure, Outcome, render_content, sha256
from harness.project.config import STATE, Project


@dataclass
class CacheEntry:
    """What one run of one family used and gave."""

    declaration: str = ""  # A digest of its [[command]] table, and of the engines that were left out.
    facts: Facts = field(default_factory=dict)
    cases: dict[str, str] = field(default_factory=dict)  # By output id, spelled as in a pin.
    cosmetic: dict[str, str] = field(default_factory=dict)  # The pins from which cases differ only in form.
    shares_caches: bool = False  # See Trace.
    versions: dict[str, dict[str, str]] = field(default_factory=dict)  # Of its tools, by flavor.


@dataclass
class Stored:
    setting: dict[str, str] = field(default_factory=dict)  # See environment_key.py.
    hashes: dict[str, list[str]] = field(default_factory=dict)  # A signature and a digest, by path.
    shared: Facts = field(default_factory=dict)  # What importing the families used.
    effects: str = ""  # See Imports.
    catalogs: dict[str, Any] | None = None  # None if only importing can tell.
    catalog_facts: Facts = field(default_factory=dict)
    families: dict[str, CacheEntry] = field(default_factory=dict)
    evicted: dict[str, str] = field(default_factory=dict)  # By family, the case that contradicted its entry.
    slowest: dict[str, float] = field(default_factory=dict)  # Only to order the next run.

    def facts(self) -> list[Facts]:
        return [self.shared, self.catalog_facts, *(entry.facts for entry in self.families.values())]


def file_of(project: Project) -> Path:
    return project.root / STATE / "cache" / "digests"


def spelled(outcome: Outcome) -> str | None:
    """How an entry holds an outcome. It holds none that failed or broke a rule."""
    return (
        None
        if isinstance(outcome.content, Failure) or outcome.violations
        else render_content(outcome.content)
    )


def with_checksum(body: str) -> str:
    return f"{sha256(body.encode())}\n{body}\n"


def checked(data: bytes) -> bytes:
    """The body that `with_checksum` was given. Raises ValueError if it is damaged."""
    checksum, _, body = data.removesuffix(b"\n").partition(b"\n")
    if checksum.decode() != sha256(body):
        raise ValueError("the checksum differs")
    return body


def _parsed(data: bytes) -> Stored:
    fields = json.loads(checked(data))
    return Stored(**fields | {"families": {n: CacheEntry(**e) for n, e in fields["families"].items()}})


def read(file: Path) -> Stored | str:
    """The current state, or why there is none."""
    try:
        with file.open("rb") as lines:
            return _parsed(lines.readline() + lines.readline())
    except FileNotFoundError:
        return "nothing is cached yet"
    except OSError, ValueError, TypeError, KeyError:
        return "the cache is damaged"


def read_earlier(file: Path) -> list[Stored]:
    found = []
    with suppress(OSError, ValueError, TypeError, KeyError), file.open("rb") as lines:
        checked(lines.readline() + lines.readline())  # Nothing is evicted from a damaged file.
        while checksum := lines.readline():
            found.append(_parsed(checksum + lines.readline()))
    return found


def write(file: Path, stored: Stored, earlier: Iterable[Stored] | None) -> None:
    """Hold the folder's lock. With None, the file keeps the earlier states that it has."""
    parts = [with_checksum(json.dumps(stored, default=vars))]
    if earlier is None:
        parts += file.read_text("ascii", "replace").split("\n", 2)[2:]
    room = limits.of_earlier_states(len(parts[0]))
    for state in [each for each in earlier or () if each.families][: limits.CACHE_STATES]:
        text = with_checksum(json.dumps(state, default=vars))
        if (room := room - len(text)) < 0:
            break
        parts.append(text)
    write_atomically(file, "".join(parts))
