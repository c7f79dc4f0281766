"""The cache's one file: a checksum, then JSON."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.emit.worker.trace.facts import Facts
from harness.files import locked, write_atomically
from harness.outcomes import sha256


@dataclass
class CacheEntry:
    """One family's."""

    declaration: str = ""  # A digest of its [[command]] table, and of the engines that were left out.
    facts: Facts = field(default_factory=dict)
    cases: dict[str, str] = field(default_factory=dict)  # By output id, spelled as in a pin.


@dataclass
class Stored:
    setting: dict[str, str] = field(default_factory=dict)
    hashes: dict[str, list[str]] = field(default_factory=dict)
    shared: Facts = field(default_factory=dict)
    effects: str = ""
    catalogs: dict[str, Any] | None = None  # None if only importing can tell.
    catalog_facts: Facts = field(default_factory=dict)
    families: dict[str, CacheEntry] = field(default_factory=dict)
    slowest: dict[str, float] = field(default_factory=dict)  # Only to order the next run.


def read(file: Path) -> Stored | str:
    """The cache, or why there is none."""
    try:
        checksum, _, body = file.read_bytes().partition(b"\n")
        if checksum.decode() == sha256(body):
            fields = json.loads(body)
            return Stored(
                **fields | {"families": {n: CacheEntry(**e) for n, e in fields["families"].items()}}
            )
    except FileNotFoundError:
        return "nothing is cached yet"
    except (OSError, ValueError, TypeError, KeyError):
        pass
    return "the cache is damaged"


def write(file: Path, stored: Stored) -> None:
    body = json.dumps(stored, default=vars)
    with locked(file.parent):
        write_atomically(file, f"{sha256(body.encode())}\n{body}")
