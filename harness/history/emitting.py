"""Emitting cases at another revision."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from harness import ids
from harness.emit.emission import emitting
from harness.emit.plan import Plan
from harness.emit.protocol import Keep, Mode
from harness.errors import GoldenError
from harness.history.git import Repository
from harness.history.project_at import project_at
from harness.outcomes import Outcome
from harness.project.config import Project
from harness.session import Session


@dataclass(frozen=True)
class Emitted:
    plan: Plan
    outcomes: Mapping[str, Outcome]  # With their texts.


def emit_at(
    project: Project,
    session: Session,
    repository: Repository,
    commit: str,
    cases: Container[str],
    tree: str | None = None,
    with_tools: bool = False,
) -> Emitted:
    """Emits those of `cases` that the revision has. Raises DoesNotRun."""
    with project_at(project, session, repository, commit, tree) as then, emitting(then, session) as emission:
        tasks, mode = emission.plan.select(cases), Mode(Keep.ALL, confirming=with_tools, checking=False)
        # Without this, the cases of a build that was never made would seem not to exist yet.
        asked = {
            *(task.family for task in tasks),
            *map(ids.family_of, cases if isinstance(cases, Iterable) else ()),
        }
        for name, family in emission.plan.families.items():
            if family.unbuilt and name in asked:
                raise GoldenError(family.unbuilt)
        return Emitted(emission.plan, emission.outcomes(tasks, mode, f"Emitting at {commit[:10]}"))
