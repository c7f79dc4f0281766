"""The first release pinned a function's own source only, so its header does not show a widened pattern.

Git does. The rules of the commit that last wrote a pin file are those that its pins were made with.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from harness.emit.emission import emitting
from harness.emit.plan import Plan
from harness.emit.protocol import Keep, Mode
from harness.errors import GoldenError
from harness.history import moves
from harness.history.git import Repository
from harness.history.project_at import project_at
from harness.ids import Selection
from harness.outcomes import Outcome, sha256
from harness.pins.file import FamilyPins
from harness.pins.goldens import Goldens
from harness.project.config import STATE, Project
from harness.session import Session


def without_edited(project: Project, session: Session, plan: Plan, files: Mapping[str, FamilyPins]) -> Plan:
    """The plan, in which the old header is no longer accepted for a family whose functions now act otherwise.

    An edit that makes no difference to today's output is let through, as the first release did.
    """
    if not (repository := Repository.of(project.root)):
        return plan
    folder = (
        project.root / STATE / "unedited"
    )  # Marks what is known, so that the next check needs no checkout.
    by_commit: dict[str, dict[str, FamilyPins]] = {}

    def mark(commit: str, name: str) -> str:
        return sha256(ascii([commit, name, sorted(plan.families[name].rules.items())]).encode())

    for name, file in files.items():
        with suppress(GoldenError):  # There may be no commit yet.
            for commit, _ in moves.log(repository, Goldens(project.goldens).pin_path(name), "-1"):
                if not (folder / mark(commit, name)).exists():
                    by_commit.setdefault(commit, {})[name] = file

    families = dict(plan.families)
    for commit, pinned in by_commit.items():
        # If that commit does not run, the header is all that there is to go by.
        with suppress(GoldenError, OSError), project_at(project, session, repository, commit) as then:
            unedited, changed = _compared(project, then, session, plan, pinned)
            families |= {name: replace(families[name], former_rules={}) for name in changed}
            (project.state() / folder.name).mkdir(exist_ok=True)
            for name in unedited:
                (folder / mark(commit, name)).touch()
    return replace(plan, families=families)


def _compared(
    today: Project, then: Project, session: Session, plan: Plan, pinned: Mapping[str, FamilyPins]
) -> tuple[list[str], list[str]]:
    """The families whose rules are as they were, and those whose earlier rules give another result."""
    unedited, changed = [], []
    with emitting(then, session) as earlier:
        for name in pinned.keys() & earlier.plan.families.keys():
            if earlier.plan.families[name].rules == plan.families[name].rules:
                unedited.append(name)
                continue
            # A pin that is not committed yet may have been made with the edited rules.
            pins = Goldens(then.goldens).read(name).pins.items() & pinned[name].pins.items()
            with emitting(today, session) as emission:
                now = emission.outcomes(plan.select(Selection((name,))), Mode(Keep.ALL), "Emitting")
            texts = {case: each.artifact for case, each in now.items() if each.artifact}
            cases = texts.keys() & dict(pins).keys()
            mode = Mode(without_engines=frozenset(plan.families[name].engines), texts=texts)
            before = earlier.outcomes(earlier.plan.select(cases), mode, "Applying the earlier rules")
            if any(_differs(before[case], now[case]) for case in cases & before.keys()):
                changed.append(name)
    return unedited, changed


def _differs(before: Outcome, now: Outcome) -> bool:
    broken = {each.name for each in before.violations} - {each.name for each in now.violations}
    return before.content != now.content or bool(broken)
