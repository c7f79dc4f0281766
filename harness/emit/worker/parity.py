"""A family's engines must give the same bytes, and refuse the same cases."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness.emit.worker import engines
from harness.emit.worker.discovery import Loaded
from harness.errors import BadArtifact
from harness.outcomes import Artifact, Failure, Refusal, Violation, decoded

Given = dict[str, bytes] | Refusal | Failure
"""What an engine gave for a case."""


def violations(
    loaded: Loaded, output: str, reference: Given, others: Mapping[str, Given], paths: Iterator[Path]
) -> Iterator[Violation]:
    for engine, given in others.items():
        match reference, given:
            case _, Failure(message, detail):
                advice = f"To run without it, pass --without-engine {engine}"
                yield Violation("parity", engine, f"it fails: {message.rstrip('.')}. {advice}", detail=detail)
            case Refusal(reason), dict():
                yield Violation("parity", engine, f"it emits a case that the reference refuses ({reason})")
            case dict(), Refusal(reason):
                yield Violation("parity", engine, f"it refuses a case that the reference emits ({reason})")
            case dict() as ours, dict() as theirs:
                one, other = engines.scrub(loaded, ours[output]), engines.scrub(loaded, theirs[output])
                if one != other:
                    how = "the difference is not cosmetic"
                    with suppress(BadArtifact):
                        canonical = loaded.kinds[output].canonical
                        if canonical(decoded(one)) == canonical(decoded(other)):
                            how = "the difference is only cosmetic"
                    texts = Artifact.write(next(paths), one), Artifact.write(next(paths), other)
                    yield Violation("parity", engine, f"its bytes differ from the reference's; {how}", texts)
