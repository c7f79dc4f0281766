"""Getting blessed text back, by emitting it again from the sources that it came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from harness import ids
from harness.errors import GoldenError
from harness.history.emitting import emit_at
from harness.history.git import Repository
from harness.history.project_at import DoesNotRun
from harness.history.provenance import blessing_commits
from harness.outcomes import Digests, Failure, Outcome
from harness.pins.goldens import Goldens
from harness.project.config import Project
from harness.session import Session

# By commit and case: its outcome, None if it is not there, or why the commit does not run.
_Seen = dict[tuple[Path, str, str], Outcome | str | None]
# A command may emit a case at one commit twice: to get its old text, and to prove that drift is inherited.
_SEEN: WeakKeyDictionary[Session, _Seen] = WeakKeyDictionary()


@dataclass(frozen=True)
class Wanted:
    digests: Digests
    blessing: str
    exact: bool

    def is_met_by(self, outcome: Outcome | None) -> bool:
        found = outcome and outcome.content
        return isinstance(found, Digests) and (
            found.raw == self.digests.raw or (not self.exact and found.canonical == self.digests.canonical)
        )


def recover(project: Project, session: Session, wanted: Mapping[str, Wanted]) -> dict[str, Outcome | str]:
    """For each case, an outcome whose digest was checked against the pin, or why there is none."""
    repository = Repository.of(project.root)
    if not repository:
        return dict.fromkeys(wanted, "the project has no git history to emit it from")
    sources = pinning_commits(repository, Goldens(project.goldens), {w.blessing for w in wanted.values()})
    # Pins may also come a commit before their sources.
    candidates = {case: [*sources[each.blessing], repository.head] for case, each in wanted.items()}
    advice = "; the clone is shallow, so run: git fetch --unshallow" if repository.is_shallow() else ""
    found = reproduce(project, session, repository, {c: w.is_met_by for c, w in wanted.items()}, candidates)
    return {
        case: f"{each}{advice}" if isinstance(each, str) else each for case, each in found.items() if each
    }


def pinning_commits(
    repository: Repository, goldens: Goldens, blessings: Iterable[str]
) -> dict[str, list[str]]:
    """Where each blessing's sources may be: in the commit that added it, or the one it was made on."""
    added, recorded = blessing_commits(repository, goldens), goldens.blessing_ids()
    made_at = {each: goldens.read_blessing(each).commit if each in recorded else None for each in blessings}
    return {each: [c for c in (added.get(each), commit) if c] for each, commit in made_at.items()}


def reproduce(
    project: Project,
    session: Session,
    repository: Repository,
    wanted: Mapping[str, Callable[[Outcome | None], bool]],
    candidates: Mapping[str, Iterable[str]],
) -> dict[str, Outcome | str | None]:
    """Emits each case at its candidate commits until `wanted` accepts. Gives that outcome, or why not."""
    untried = {case: commits for case in wanted if (commits := list(dict.fromkeys(candidates[case])))}
    found: dict[str, Outcome | str | None] = dict.fromkeys(
        wanted.keys() - untried.keys(), "no commit before it wrote the pin"
    )
    while untried:
        by_commit: dict[str, list[str]] = defaultdict(list)
        for case, remaining in untried.items():
            by_commit[remaining.pop(0)].append(case)
        for commit, cases in by_commit.items():
            for case, result in _emit_at(commit, repository, project, session, cases).items():
                if not isinstance(result, str) and wanted[case](result):
                    found[case] = result
                else:
                    found.setdefault(case, f"at {commit[:10]} {_mismatch(case, result)}")
        untried = {case: rest for case, rest in untried.items() if rest and isinstance(found[case], str)}
    return found


def _emit_at(
    commit: str, repository: Repository, project: Project, session: Session, cases: list[str]
) -> dict[str, Outcome | str | None]:
    seen, root = _SEEN.setdefault(session, {}), project.root
    if missing := {case for case in cases if (root, commit, case) not in seen}:
        results: Mapping[str, Outcome | str]
        try:
            results = emit_at(project, session, repository, commit, missing).outcomes
        except DoesNotRun as error:
            results = dict.fromkeys(missing, f"the project does not run: {error.brief}")
        except GoldenError as error:
            results = dict.fromkeys(missing, str(error))
        seen |= {(root, commit, case): results.get(case) for case in missing}
    return {case: seen[root, commit, case] for case in cases}


def _mismatch(case: str, result: Outcome | str | None) -> str:
    if isinstance(result, str):
        return result
    if not result:
        return f"the family {ids.family_of(case)} has no such case"
    if isinstance(result.content, Failure):
        return f"the emitter fails: {result.content.message}"
    return "the output is not what was pinned"
