"""Adding the trunk's line of pins to a run of the trunk. The server has no git to read it from."""

from collections.abc import Container, Sequence

from harness.gate.review.api_models import TrunkCommit, TrunkLine
from harness.gate.review.base import returns_since
from harness.gate.review.bundle import Bundle
from harness.gate.review.collect import BundledTexts
from harness.gate.review.origin import words
from harness.history.git import Repository
from harness.history.line import PinMove, pin_line
from harness.pins import blessing

_MOVES_IN_A_TEXT = 20_000


def with_line(bundle: Bundle, repository: Repository, known: Container[str]) -> Bundle:
    """`known` has the commits whose pins the server has been told."""
    line, texts = pin_line(repository, known), BundledTexts(bundle.texts)

    def added(moves: Sequence[PinMove]) -> list[str]:
        parts = (moves[start : start + _MOVES_IN_A_TEXT] for start in range(0, len(moves), _MOVES_IN_A_TEXT))
        return [texts.add("\n".join(move.spelt() for move in part)) for part in parts]

    commits = [
        TrunkCommit(
            sha=each.sha,
            time=each.time,
            title=words(each.title, 300),
            moves=added(each.moves),
            blessings=list(each.blessings),
        )
        for each in line.commits
    ]
    records = [texts.add(blessing.render(record)) for record in line.records]
    counts = returns_since(repository, line.since, bundle.run.rules)
    sent = TrunkLine(
        since=line.since, commits=commits, merged=added(line.merged), records=records, returns=counts
    )
    return Bundle(bundle.run.model_copy(update={"trunk_line": sent}), texts)
