"""Getting blessed text back, by emitting it again from the sources that it came from."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from harness import ids
from harness.config import Project
from harness.emit.session import Session
from harness.errors import GoldenError
from harness.history.emitting import emit_at
from harness.history.git import Repository
from harness.history.projects import DoesNotRun
from harness.history.provenance import blessing_commits
from harness.outcomes import Digests, Failure, Outcome
from harness.pins.goldens import Goldens


@dataclass(frozen=True)
class Wanted:
    digests: Digests
    blessing: str
    exact: bool

    def is_met_by(self, outcome: Outcome) -> bool:
        found = outcome.content
        return isinstance(found, Digests) and (
            found.raw == self.digests.raw or (not self.exact and found.canonical == self.digests.canonical)
        )


def recover(project: Project, session: Session, wanted: Mapping[str, Wanted]) -> dict[str, Outcome | str]:
    """For each case, an outcome whose digest was checked against the pin, or why there is none."""
    repository = Repository.of(project.root)
    if not repository:
        return dict.fromkeys(wanted, "the project has no git history to emit it from")
    goldens = Goldens(project.goldens)
    commits, recorded = blessing_commits(repository, goldens), goldens.blessing_ids()
    # Pins are usually committed with their sources, but may come a commit after or before them.
    candidates = {
        blessing: [
            commits.get(blessing),
            goldens.read_blessing(blessing).commit if blessing in recorded else None,
            repository.head,
        ]
        for blessing in {each.blessing for each in wanted.values()}
    }
    untried = {
        case: list(dict.fromkeys(filter(None, candidates[each.blessing]))) for case, each in wanted.items()
    }
    advice = "; the clone is shallow, so run: git fetch --unshallow" if repository.is_shallow() else ""

    found: dict[str, Outcome | str] = {}
    while untried:
        by_commit: dict[str, dict[str, Wanted]] = defaultdict(dict)
        for case, remaining in untried.items():
            by_commit[remaining.pop(0)][case] = wanted[case]
        for commit, cases in by_commit.items():
            for case, result in _emit_at(commit, repository, project, session, cases).items():
                if isinstance(result, Outcome):
                    found[case] = result
                else:
                    found.setdefault(case, f"at {commit[:10]} {result}{advice}")
        untried = {case: rest for case, rest in untried.items() if rest and isinstance(found[case], str)}
    return found


def _emit_at(
    commit: str, repository: Repository, project: Project, session: Session, wanted: Mapping[str, Wanted]
) -> dict[str, Outcome | str]:
    try:
        outcomes = emit_at(project, session, repository, commit, wanted).outcomes
    except DoesNotRun as error:
        return dict.fromkeys(wanted, f"the project does not run: {error.brief}")
    except GoldenError as error:
        return dict.fromkeys(wanted, str(error))

    def result(case: str) -> Outcome | str:
        if case not in outcomes:
            return f"the family {ids.family_of(case)} has no such case"
        if isinstance(failure := outcomes[case].content, Failure):
            return f"the emitter fails: {failure.message}"
        return (
            outcomes[case] if wanted[case].is_met_by(outcomes[case]) else "the output is not what was pinned"
        )

    return {case: result(case) for case in wanted}
