"""The parts of a kept result's pack, so that a reader loads little more than it shows.

HEAD                What every reader needs: a `Head`
(CAUSE, id)         The cause, its reach, its tally, and the case whose diff shows it
(DIFF, case)        An excerpt of that diff
(NOTES, number)     The `CaseNote` of each of some cases
(CASES, number)     The judgement, texts and evidence of each of some cases that do not match
(ASSEMBLY, digest)  Machine code that the evidence names
REST                What else it takes to make the whole `Run` and `Result` again
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO

from harness.causes.extent import Extent
from harness.gate.kept.sources import Basis
from harness.outcomes import Artifact, Held, TextFile, read_bytes, sha256
from harness.packs import Reducers
from harness.pins.file import Pin
from harness.pins.verdict import Judged

HEAD, CAUSE, DIFF, NOTES, CASES, ASSEMBLY, REST = "head cause diff notes cases assembly rest".split()


@dataclass(frozen=True)
class Head:
    time: datetime
    patterns: Sequence[str]
    without_engines: Sequence[str]
    caveats: Sequence[str]
    extent: Extent
    basis: Basis
    # The first case of each part, in order, so that a case's part is found by bisection.
    first_notes: Sequence[str]
    first_cases: Sequence[str]


def _text_file(data: bytes) -> Path:
    """In a pickle, this stands for a file with these bytes."""
    raise NotImplementedError("only a `TextUnpickler` has a folder to write it to")


def _by_fields(kind: type) -> Callable[[Any], tuple[Any, ...]]:
    """It is several times as quick as the way in which a dataclass with slots pickles itself."""
    values = attrgetter(*(field.name for field in fields(kind)))
    return lambda each: (kind, values(each))


WITH_TEXTS: Reducers = {
    type(Path()): lambda path: (_text_file, (read_bytes(path),)),
    Held: lambda held: (Held, (held.data,)),
    **{kind: _by_fields(kind) for kind in (Judged, Pin)},  # What is in an outcome does this by itself.
}


class TextUnpickler(pickle.Unpickler):
    """Writes the texts that were pickled `WITH_TEXTS` into a folder, each under its digest."""

    def __init__(self, folder: Path, file: BinaryIO) -> None:
        super().__init__(file)
        self._folder = folder

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._write if found is _text_file else found

    def _write(self, data: bytes) -> TextFile:
        return Artifact.write(self._folder / sha256(data), data).path
