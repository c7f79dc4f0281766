"""Which of a branch's failing cases its base already had."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness import ids
from harness.errors import GoldenError
from harness.gate import Run
from harness.history.base import files_at, merge_base
from harness.history.emitting import Emitted, emit_at
from harness.history.git import Repository
from harness.history.projects import DoesNotRun
from harness.outcomes import deciding
from harness.pins import file
from harness.verdict import Judged, Status


@dataclass(frozen=True)
class Inheritance:
    base: str
    cases: frozenset[str] = frozenset()
    trouble: str = ""  # Why the base could not be asked, so that nothing counts as inherited.


def inheritance(run: Run, revision: str, cases: Sequence[Judged]) -> Inheritance:
    """Those of `cases` that have the same pin, the same rules and the same output at the base.

    An error hides the output, and a broken invariant or a change of rules is no drift to wait out,
    so none of those is ever inherited.
    """
    repository = Repository.required(run.project.root)
    base = merge_base(repository, revision)
    texts = files_at(repository, base, run.project.goldens, ".pins")
    sound = [c for c in cases if not c.is_unsound and ids.family_of(c.id) not in run.verdict.changed_rules]
    try:
        families = texts.keys() & {ids.family_of(case.id) for case in sound}
        files = [file.parse(name, texts[name], f"{base[:10]}:{name}.pins") for name in families]
    except GoldenError as error:
        return Inheritance(base, trouble=str(error))
    pins = {case: pin for each in files for case, pin in each.pins.items()}
    asked = {case.id: case for case in sound if pins.get(case.id) == case.pin}
    if not asked:
        return Inheritance(base)
    try:
        then = emit_at(run.project, run.session, repository, base, asked)
    except DoesNotRun as error:
        return Inheritance(base, trouble=error.brief)
    return Inheritance(base, frozenset(name for name, case in asked.items() if _is_alike(case, run, then)))


def _is_alike(case: Judged, run: Run, then: Emitted) -> bool:
    old, new = then.outcomes.get(case.id), case.outcome
    if not (old and new):
        return not (old or new)
    family, exact = ids.family_of(case.id), case.exact or case.status is Status.COSMETIC
    same_rules = then.plan.families[family].rules == run.plan.families[family].rules
    return same_rules and deciding(old.content, exact) == deciding(new.content, exact)
