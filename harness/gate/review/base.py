"""What review compares a branch with: the base's pins, and what git says has happened to them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from harness import ids
from harness.errors import GoldenError
from harness.history import ci
from harness.history.git import Repository
from harness.history.pins import pin_edits, pins_at, readable_pins
from harness.history.revspec import fetch_command, is_ancestor, is_cut
from harness.pins import file
from harness.pins.changes import ABSENT, Proposal, is_exact, rules_text, state
from harness.pins.file import FamilyPins
from harness.project.config import Project


class _PinName(NamedTuple):
    digest: str  # The deciding one.
    blessing: str


_NO_PIN = _PinName(ABSENT, "")


@dataclass(frozen=True)
class BasePins:
    repository: Repository
    commit: str  # Where the branch left the revision that it goes into.
    tip: str  # That revision, which may have moved on since.
    pinned: Mapping[str, FamilyPins]


def base_at(
    project: Project, repository: Repository, revision: str, pinned: Mapping[str, FamilyPins]
) -> BasePins:
    """The pins where this branch left `revision`.

    A family whose file is the same there gets the very object that `pinned` has, which saves comparing them.
    """
    repository.require_inside(project.goldens)
    commit, tip = ci.base_and_tip(repository, revision)
    found = {
        family: pinned[family]
        if family in pinned and text == file.render(family, pinned[family])
        else readable_pins(family, text.split("\n"))
        for family, text in pins_at(repository, commit).items()
    }
    return BasePins(repository, commit, tip, found)


def returns(
    repository: Repository, tip: str, proposals: Sequence[Proposal], rules: Mapping[str, Mapping[str, str]]
) -> dict[str, int]:
    """For each changed case or family, a count that grows whenever the history of `tip` reverts its pin.

    The count is a part of every change's key, so a revert ends all the earlier approvals of that case.
    A commit reverts a pin in either of two ways:

    - It brings back an output that one of its ancestors replaced, whether by `git revert` or by `rebless`.
    - It goes back to a blessing whose record was there already. After A→B→C was squashed, no commit has
      the pin B, and only the record shows that going from C to B is going back.
    """
    if not proposals:
        return {}
    if is_cut(repository, tip):
        raise GoldenError(
            "the clone is shallow, so it cannot show whether these changes were reverted before. "
            f"Run: {fetch_command(repository)}"
        )
    wanted = {each.change.subject for each in proposals}
    return _count_returns(repository, tip, _families(wanted), wanted.__contains__, rules)


def returns_since(
    repository: Repository, since: str | None, rules: Mapping[str, Mapping[str, str]]
) -> dict[str, int]:
    """`returns` at HEAD, for all of each family that was edited after `since`. A shallow clone tells none."""
    head = repository.head
    if is_cut(repository, head):
        return {}
    edited = {edit.family for edit in pin_edits(repository, None, [head], since)} if since else rules.keys()
    return _count_returns(repository, head, sorted(edited), lambda _: True, rules) if edited else {}


def _count_returns(
    repository: Repository,
    tip: str,
    families: Sequence[str],
    is_wanted: Callable[[str], bool],
    rules: Mapping[str, Mapping[str, str]],
) -> dict[str, int]:
    @cache
    def descends(commit: str, ancestor: str) -> bool:
        return is_ancestor(replace(repository, head=commit), ancestor)

    counts = Counter[str]()
    replaced_by: dict[tuple[str, str], list[str]] = defaultdict(list)
    revived: set[tuple[str, str]] = set()  # A set, since a merge repeats the edits of what it merges.
    for edit in pin_edits(repository, families, [tip]):
        for subject, old, new in steps(edit.family, edit.before, edit.after, rules):
            if not is_wanted(subject):
                continue
            if new.blessing != old.blessing and edit.parent_has_record(new.blessing):
                revived.add((subject, new.blessing))
            if new.digest == old.digest:
                continue
            if commits := replaced_by.get((subject, new.digest)):
                standing = [commit for commit in commits if not descends(edit.commit, commit)]
                counts[subject] += len(commits) - len(standing)
                replaced_by[subject, new.digest] = standing
            # Against its other parents, a merge repeats the edits of the branch that it is on.
            if edit.from_first_parent:
                replaced_by[subject, old.digest].append(edit.commit)
    counts.update(subject for subject, _ in revived)
    return dict(sorted((+counts).items()))


def via(
    base: BasePins, proposals: Sequence[Proposal], rules: Mapping[str, Mapping[str, str]]
) -> dict[str, list[str]]:
    """The other pins that each re-pinned case had between the base and HEAD, as `digest blessing`."""
    final = {each.change.subject: each.change.new for each in proposals if each.pinned and not each.rules}
    found: dict[str, set[str]] = defaultdict(set)
    if final:
        for edit in pin_edits(base.repository, _families(final), [base.repository.head], base.commit):
            for case, _, new in steps(edit.family, edit.before, edit.after, rules):
                if edit.from_first_parent and case in final and new.digest != final[case]:
                    found[case].add(" ".join(new))
    return {case: sorted(pins) for case, pins in sorted(found.items())}


def _families(subjects: Iterable[str]) -> list[str]:
    return sorted(set(map(ids.family_of, subjects)))


def steps(
    family: str, before: FamilyPins | None, after: FamilyPins | None, rules: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[str, _PinName, _PinName]]:
    """What differs between two versions of a file, with the old pin and the new. Rules count as a pin."""
    exact = is_exact(rules.get(family))

    def named(pinned: FamilyPins | None) -> dict[str, _PinName]:
        if not pinned:
            return {}
        cases = {case: _PinName(state(pin.content, exact), pin.blessing) for case, pin in pinned.pins.items()}
        return cases | {family: _PinName(rules_text(pinned.rules), pinned.rules_blessing)}

    old, new = named(before), named(after)
    both = ((name, old.get(name, _NO_PIN), new.get(name, _NO_PIN)) for name in old.keys() | new.keys())
    return (step for step in both if step[1] != step[2])
