"""What `golden blame` emitted at other commits, kept so that `rebless --from-blame` need not emit it again.

Nothing watches a revision's build, so `golden blame` itself never reads this. And it only says which
commit a change came from: what gets pinned is always emitted afresh.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from harness import limits, packs
from harness.causes.assemble import change_of
from harness.emit.cache.environment_key import setting
from harness.errors import GoldenError
from harness.gate.kept.parts import WITH_TEXTS, TextUnpickler
from harness.gate.run import Run
from harness.outcomes import Outcome
from harness.pins.verdict import Judged
from harness.project.config import STATE

_CONDITIONS, _CHANGES = "conditions", "changes"


class CaseAtCommits(NamedTuple):
    """What one case gave at the commits that were tried."""

    outcomes: dict[str, Outcome | None]  # None where the case does not exist.
    broken: dict[str, str]  # Why a commit does not run.


def keep(run: Run, head: str, cases: Mapping[str, Judged], histories: Mapping[str, CaseAtCommits]) -> None:
    with suppress(OSError, GoldenError), packs.writing(run.project.state(), limits.BLAME) as pack:
        pack.put(_CONDITIONS, _conditions(run, head))
        pack.put(_CHANGES, {name: change_of(case) for name, case in cases.items()})
        for name, history in histories.items():
            pack.put((name,), history, WITH_TEXTS)


def kept(run: Run, head: str, cases: Collection[Judged]) -> dict[str, CaseAtCommits]:
    """For each case that was traced from this commit, with the pin and the output that it has now."""
    conditions, found = _conditions(run, head), dict[str, CaseAtCommits]()
    unpickler = partial(TextUnpickler, run.session.folder())
    for path in limits.BLAME.newest_first(run.project.root / STATE / limits.BLAME.folder):
        with suppress(packs.Missing), packs.opened(path) as pack:
            changes = pack.get(_CHANGES) if pack.get(_CONDITIONS) == conditions else {}
            for case in cases:
                if case.id not in found and changes.get(case.id) == change_of(case):
                    found[case.id] = pack.get((case.id,), unpickler)
    return found


def _conditions(run: Run, head: str) -> object:
    return head, setting(run.project), run.plan.rules
