"""Emitting cases at another revision."""

from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from harness import ids
from harness.emit.emission import emitting
from harness.emit.plan import Plan
from harness.emit.protocol import Keep, Mode, Watching
from harness.errors import GoldenError
from harness.history.git import Repository
from harness.history.project_at import project_at
from harness.history.setup_tools import SetupTools
from harness.outcomes import Content, Outcome
from harness.pins.goldens import Goldens
from harness.project.config import Project
from harness.session import Session


@dataclass(frozen=True)
class Emitted:
    plan: Plan
    outcomes: Mapping[str, Outcome]  # With their texts.
    # If tools were asked for: by case, the revision's own pin and the tools that its blessing recorded.
    blessed: Mapping[str, tuple[Content, Mapping[str, str]]] = field(default_factory=dict)


def emit_at(
    project: Project,
    session: Session,
    repository: Repository,
    commit: str,
    cases: Container[str],
    tree: str | None = None,
    with_tools: bool = False,
    may_borrow: bool = False,
    setup_tools: SetupTools | None = None,
) -> Emitted:
    """Emits those of `cases` that the revision has. Raises DoesNotRun. See `project_at` for the last two."""
    watching = Watching.EVERYTHING if with_tools else Watching.NOTHING
    with (
        project_at(project, session, repository, commit, tree, may_borrow, setup_tools) as then,
        emitting(then, session, watching=watching) as emission,
    ):
        tasks, mode = emission.plan.select(cases), Mode(Keep.ALL, confirming=with_tools, checking=False)
        # Without this, the cases of a build that was never made would seem not to exist yet.
        asked = {
            *(task.family for task in tasks),
            *map(ids.family_of, cases if isinstance(cases, Iterable) else ()),
        }
        for name, family in emission.plan.families.items():
            if family.unbuilt and name in asked:
                raise GoldenError(family.unbuilt)
        outcomes = emission.outcomes(tasks, mode, f"Emitting at {commit[:10]}")
        return Emitted(emission.plan, outcomes, _blessed(Goldens(then.goldens), asked) if with_tools else {})


def _blessed(goldens: Goldens, families: Iterable[str]) -> dict[str, tuple[Content, Mapping[str, str]]]:
    record, found = cache(goldens.read_blessing), {}
    for family in families:
        with suppress(GoldenError, OSError):  # A revision need not have pins, nor sound ones.
            for case, pin in goldens.read(family).pins.items():
                found[case] = pin.content, record(pin.blessing).tools.get(ids.axes_of(case)[1], {})
    return found
