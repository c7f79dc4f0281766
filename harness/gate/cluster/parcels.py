"""Outcomes packed with their texts, since a path on one machine means nothing on another."""

from collections.abc import Callable, Iterator
from compression.zstd import compress, decompress
from dataclasses import dataclass, replace
from pathlib import Path

from harness.outcomes import Artifact, Outcome, TextFile


@dataclass(frozen=True)
class Parcel:
    answers: list[list[Outcome]]
    texts: dict[Path, bytes]  # Only those that a worker kept, so none for a case that passes.

    @classmethod
    def pack(cls, answers: list[list[Outcome]]) -> Parcel:
        texts = {}

        def take(path: Path) -> Path:
            texts[path] = compress(path.read_bytes())
            path.unlink()
            return path

        return cls([[_moved(outcome, take) for outcome in answer] for answer in answers], texts)

    def unpack(self, paths: Iterator[Path]) -> list[list[Outcome]]:
        def put(theirs: Path) -> Path:
            path = next(paths)
            path.write_bytes(decompress(self.texts[theirs]))
            return path

        return [[_moved(outcome, put) for outcome in answer] for answer in self.answers]


def _moved(outcome: Outcome, move: Callable[[Path], Path]) -> Outcome:
    def file(path: TextFile) -> TextFile:
        return move(path) if isinstance(path, Path) else path

    def moved(old: Artifact) -> Artifact:
        return Artifact(file(old.path), *(path and file(path) for path in (old.unscrubbed, old.canonical)))

    violations = tuple(
        replace(each, texts=(moved(each.texts[0]), moved(each.texts[1]))) if each.texts else each
        for each in outcome.violations
    )
    return replace(outcome, artifact=outcome.artifact and moved(outcome.artifact), violations=violations)
