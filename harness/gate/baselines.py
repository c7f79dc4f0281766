"""The blessed text of pinned cases: from the database, or else emitted again from history."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from harness import ids
from harness.errors import GoldenError
from harness.history.recovery import Wanted, recover
from harness.outcomes import Artifact, Digests, Outcome
from harness.pins.db import connection, pins, texts
from harness.pins.goldens import Goldens
from harness.pins.verdict import Judged
from harness.project.config import Project

if TYPE_CHECKING:  # A run asks for texts while it is being judged.
    from harness.gate.run import Run


def blessed_texts(run: Run, cases: Iterable[Judged]) -> dict[str, Artifact | str]:
    """For each case that has pinned digests, its text or why that cannot be had. It never raises."""
    wanted = {
        case.id: Wanted(case.pin.content, case.pin.blessing, case.exact)
        for case in cases
        if case.pin and isinstance(case.pin.content, Digests)
    }
    found: dict[str, Artifact | str] = {}
    trouble = ""
    try:
        found |= _stored(run, wanted)
    except (GoldenError, OSError) as error:
        trouble = f"; also, {error}"
    if missing := {case: each for case, each in wanted.items() if case not in found}:
        try:
            recovered = recover(run.project, run.session, missing)
        except (GoldenError, OSError) as error:
            recovered = dict.fromkeys(missing, str(error))
        for case, result in recovered.items():
            found[case] = f"{result}{trouble}" if isinstance(result, str) else _artifact(result)
        keep(run.project, [result for result in recovered.values() if isinstance(result, Outcome)])
    return found


def keep(project: Project, outcomes: list[Outcome]) -> None:
    """Stores recovered texts so that they need not be emitted again, if the database can be written."""
    with suppress(GoldenError, OSError), connection.transaction(project.state()) as database:
        texts.store(database, outcomes)


def _artifact(outcome: Outcome) -> Artifact:
    assert outcome.artifact
    return outcome.artifact


def _stored(run: Run, wanted: dict[str, Wanted]) -> dict[str, Artifact]:
    found: dict[str, Artifact] = {}
    with connection.transaction(run.project.state()) as database:
        families = [run.pinned[family] for family in set(map(ids.family_of, wanted))]
        entries = ((case, pin.blessing, pin.content) for file in families for case, pin in file.pins.items())
        pins.fill(database, Goldens(run.project.goldens), entries)
        for exact in (False, True):
            cases = {case: each.digests for case, each in wanted.items() if each.exact == exact}
            stored = texts.fetch(database, set(cases.values()), exact, run.session.folder())
            found |= {case: stored[digests] for case, digests in cases.items() if digests in stored}
    return found
