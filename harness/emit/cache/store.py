"""The cache's one file: a checksum, then JSON."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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


def file_of(project: Project) -> Path:
    return project.root / STATE / "cache" / "digests"


def spelled(outcome: Outcome) -> str | None:
    """How an entry holds an outcome. It holds none that failed or broke a rule."""
    return (
        None
        if isinstance(outcome.content, Failure) or outcome.violations
        else render_content(outcome.content)
    )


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
    """Hold the folder's lock."""
    body = json.dumps(stored, default=vars)
    write_atomically(file, f"{sha256(body.encode())}\n{body}")
