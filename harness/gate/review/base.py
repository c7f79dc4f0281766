"""What review compares a branch with: the base's pins, and what git says has happened to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from harness import ids
from harness.errors import GoldenError
from harness.history import ci
from harness.history.git import Repository
from harness.history.pins import PinEdit, pin_edits, pins_at, readable_pins
from harness.history.revspec import fetch_command, is_ancestor, is_cut
from harness.pins import file
from harness.pins.changes import ABSENT, Proposal, is_exact, rules_text, state
from harness.pins.file import FamilyPins, Pin
from harness.project.config import Project

_PinName = tuple[str, str]
"""A pin's deciding digest and its blessing."""

_NO_PIN: _PinName = (ABSENT, "")


@dataclass(frozen=True)
class BasePins:
    repository: Repository
    commit: str  # Where the branch left the revision that it goes into.
    tips: Sequence[str]  # That revision, which may have moved on since.
    pinned: Mapping[str, FamilyPins]


def base_at(
    project: Project, repository: Repository, revision: str, pinned: Mapping[str, FamilyPins]
) -> BasePins:
    """The pins where this branch left `revision`.

    A family whose file is the same there gets the very object that `pinned` has, which saves comparing them.
    """
    repository.require_inside(project.goldens)
    commit, tips = ci.base_and_tips(repository, revision)
    found = {
        family: pinned[family]
        if family in pinned and text == file.render(family, pinned[family])
        else readable_pins(family, text.split("\n"))
        for family, text in pins_at(repository, commit).items()
    }
    return BasePins(repository, commit, tips, found)


def returns(
    repository: Repository,
    tips: Sequence[str],
    proposals: Sequence[Proposal],
    rules: Mapping[str, Mapping[str, str]],
) -> dict[str, int]:
    """For each changed case or family, how many edits to its pin the history of `tips` has reverted.

    An edit is reverted when a commit that descends from it brings back the very pin that it replaced.
    The count is a part of every change's key, so a revert ends all the earlier approvals of that case.
    """
    if not proposals:
        return {}
    if is_cut(repository, *tips):
        raise GoldenError(
            "the clone is shallow, so it cannot show whether these changes were reverted before. "
            f"Run: {fetch_command(repository)}"
        )

    @cache
    def descends(commit: str, ancestor: str) -> bool:
        return is_ancestor(replace(repository, head=commit), ancestor)

    wanted, counts = {each.change.subject for each in proposals}, Counter[str]()
    replaced_by: dict[tuple[str, _PinName], list[str]] = defaultdict(list)
    for edit in pin_edits(repository, _families(wanted), tips):
        for subject, old, new in _steps(edit, rules):
            if subject not in wanted:
                continue
            if commits := replaced_by.get((subject, new)):
                standing = [commit for commit in commits if not descends(edit.commit, commit)]
                counts[subject] += len(commits) - len(standing)
                replaced_by[subject, new] = standing
            # Against its other parents, a merge repeats the edits of the branch that it is on.
            if edit.from_first_parent:
                replaced_by[subject, old].append(edit.commit)
    return dict(sorted((+counts).items()))


def via(
    base: BasePins, proposals: Sequence[Proposal], rules: Mapping[str, Mapping[str, str]]
) -> dict[str, list[str]]:
    """The other pins that each re-pinned case had between the base and HEAD, as `digest blessing`."""
    final = {each.change.subject: each.change.new for each in proposals if each.pinned and not each.rules}
    found: dict[str, set[str]] = defaultdict(set)
    if final:
        for edit in pin_edits(base.repository, _families(final), [base.repository.head], base.commit):
            for case, _, new in _steps(edit, rules) if edit.from_first_parent else ():
                if case in final and new[0] != final[case]:
                    found[case].add(" ".join(new))
    return {case: sorted(pins) for case, pins in sorted(found.items())}


def _families(subjects: Iterable[str]) -> list[str]:
    return sorted(set(map(ids.family_of, subjects)))


def _steps(edit: PinEdit, rules: Mapping[str, Mapping[str, str]]) -> Iterator[tuple[str, _PinName, _PinName]]:
    """What the edit changed, with the old pin and the new. A family's rules count as its pin."""
    exact = is_exact(rules.get(edit.family))

    def named(pin: Pin | None) -> _PinName:
        return (state(pin.content, exact), pin.blessing) if pin else _NO_PIN

    before, after = (
        (rules_text(side.rules), side.rules_blessing) if side else _NO_PIN
        for side in (edit.before, edit.after)
    )
    steps = [(edit.family, before, after), *((case, named(a), named(b)) for case, a, b in edit.cases())]
    return (step for step in steps if step[1] != step[2])
