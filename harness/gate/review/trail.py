"""What git says about a change: its base, its authors, and the pins that came before it."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from harness import ids
from harness.errors import GoldenError
from harness.gate.review.api_models import Origin
from harness.history import ci
from harness.history.git import GitError, Repository, git
from harness.history.provenance import author
from harness.history.revspec import fetch_command, files_at, is_cut
from harness.pins import file
from harness.pins.changes import ABSENT, Proposal, is_exact, state
from harness.pins.file import FamilyPins, Pin
from harness.pins.goldens import Goldens
from harness.project import config
from harness.project.config import Project

_BY_HAND = "edited"
_GOLDENS_KEY = re.compile(r"""[-+]\s*goldens\s*=\s*["']([^"'\0]+)""")
_EMAIL = re.compile(r"<([^<>\s]{1,250})>")


@dataclass(frozen=True)
class BasePins:
    repository: Repository
    commit: str
    pinned: Mapping[str, FamilyPins]


def base_at(
    project: Project, repository: Repository, commit: str, pinned: Mapping[str, FamilyPins]
) -> BasePins:
    """A family whose file is the same as here gets the very object that `pinned` has."""
    # The base's own folder, or pointing `goldens` at other pins would pass them unreviewed.
    folder = project.goldens
    with suppress(KeyError, TypeError, tomllib.TOMLDecodeError):
        settings = files_at(repository, commit, project.root, ".toml")[config.FILE.removesuffix(".toml")]
        folder = project.root / tomllib.loads(settings).get("goldens", "goldens")
    found = {}
    for family, text in files_at(repository, commit, folder, ".pins").items():
        if family in pinned and text == file.render(family, pinned[family]):
            found[family] = pinned[family]
            continue
        with suppress(GoldenError):  # Unreadable there, so all that is pinned here counts as new.
            found[family] = file.parse_sides(family, text, family)[0]
    return BasePins(repository, commit, found)


class _Edit(NamedTuple):
    """What one commit did to a pin file."""

    dropped: dict[str, Pin]
    added: dict[str, Pin]
    left_rules: str | None  # The blessing of the rules that it replaced, or ABSENT for a new file.


def _edits(repository: Repository, folders: Iterable[Path], family: str, *options: str) -> Iterator[_Edit]:
    first, *others = (Goldens(folder).pin_path(family).resolve() for folder in folders)
    for _, lines in repository.log(
        first, "--patch", "--text", "--unified=0", "--full-history", *options, also=others
    ):
        old, new = ([line[1:].strip() for line in lines if line[:1] == sign] for sign in "-+")
        dropped, added = (dict(filter(None, map(file.parse_pin, side))) for side in (old, new))
        was, now = ({line for line in side if line.startswith("rule")} for side in (old, new))
        blessings = [line.split()[-1] for line in was - now if line.startswith("rules-blessing ")]
        is_new = any(line.startswith("rules-blessing ") for line in now - was)
        yield _Edit(
            dropped,
            added,
            blessings[0] if blessings else ABSENT if is_new else _BY_HAND if was != now else None,
        )


def _folders(project: Project, repository: Repository) -> list[Path]:
    """Every folder that the project has kept its pins in, or moving them would hide their history."""
    lines = (
        line for _, patch in repository.log(project.root / config.FILE, "--patch", "--text") for line in patch
    )
    names = {found[1] for line in lines if (found := _GOLDENS_KEY.match(line))}
    earlier = (project.root / name for name in sorted({"goldens", *names}))
    return list(dict.fromkeys([project.goldens, *filter(repository.holds, earlier)]))


def _named(pin: Pin | None, exact: bool) -> tuple[str, str]:
    return (state(pin.content, exact), pin.blessing) if pin else (ABSENT, "")


def _by_family(proposals: Iterable[Proposal]) -> dict[str, dict[str, Proposal]]:
    found: dict[str, dict[str, Proposal]] = defaultdict(dict)
    for proposal in proposals:
        found[ids.family_of(proposal.change.subject)][proposal.change.subject] = proposal
    return found


def returns(
    project: Project,
    repository: Repository,
    commit: str,
    proposals: list[Proposal],
    rules: Mapping[str, Mapping[str, str]],
) -> dict[str, int]:
    """How often the history of `commit` has left the pin, or the rules, that each change starts from."""
    if proposals and is_cut(repository, commit):
        raise GoldenError(
            "the clone is shallow, so it cannot show whether these changes were reverted before. "
            f"Run: {fetch_command(repository)}"
        )
    counts, history = Counter[str](), replace(repository, head=commit)
    folders = _folders(project, history) if proposals else []
    for family, wanted in _by_family(proposals).items():
        exact = is_exact(rules.get(family))
        for dropped, added, left_rules in _edits(history, folders, family):
            if family in wanted and left_rules in (wanted[family].change.blessing, _BY_HAND):
                counts[family] += 1
            for case in wanted.keys() & {*dropped, *added}:
                before, change = _named(dropped.get(case), exact), wanted[case].change
                if before == (change.old, change.blessing) != _named(added.get(case), exact):
                    counts[case] += 1
    return dict(sorted(counts.items()))


def via(
    project: Project, base: BasePins, proposals: list[Proposal], rules: Mapping[str, Mapping[str, str]]
) -> dict[str, list[str]]:
    """The other pins that each changed case had between the base and here."""
    found: dict[str, set[str]] = defaultdict(set)
    for family, wanted in _by_family(each for each in proposals if each.pinned).items():
        exact = is_exact(rules.get(family))
        for dropped, added, _ in _edits(base.repository, [project.goldens], family, f"^{base.commit}"):
            for case in wanted.keys() & {*dropped, *added}:
                if (pin := _named(added.get(case), exact))[0] != wanted[case].change.new:
                    found[case].add(" ".join(pin))
    return {case: sorted(pins) for case, pins in sorted(found.items())}


def origin(project: Project, base: BasePins | None, trunk: bool) -> Origin:
    repository = base.repository if base else Repository.of(project.root)
    if not repository:
        return Origin(title="This checkout", dirty=True)
    top, context = repository.top, ci.context()
    # A job may have checked out something other than what its event names.
    head = context.head if context.head and context.checked_out == repository.head else repository.head
    inside = [project.goldens] if repository.holds(project.goldens) else []
    dirty = bool(git(top, "status", "--porcelain", "--untracked-files=no"))
    dirty = (
        dirty or not inside or bool(git(top, "status", "--porcelain", "--ignored", "-uall", "--", *inside))
    )

    people = author(project.root) if dirty else ""
    if base:
        names, commits = (
            "<%ae> <%aE> %(trailers:key=Co-authored-by)",
            (repository.head, f"^{base.commit}", "--"),
        )
        people += git(top, "log", "--no-merges", f"--format={names}", *commits)
        # Whoever merges has written the change only if the merge has lines that no parent has.
        merges = git(
            top, "log", "--merges", "--cc", "--no-ext-diff", f"--format=%x00{names}%x00", *commits
        ).split("\0")
        people += "".join(
            who
            for who, patch in zip(merges[1::2], merges[2::2], strict=False)
            if "\n++" in patch.replace("\n+++ ", "")
        )
    authors = {f"email:{address}" for address in _EMAIL.findall(people)}
    authors |= {f"login:{context.author_login}"} if context.pull_request and context.author_login else set()

    title = git(top, "log", "-1", "--format=%s", repository.head, "--")
    with suppress(GitError):
        title = git(top, "log", "-1", "--format=%s", "--end-of-options", head, "--")
    return Origin(
        title=words(title, 300),
        head=head,
        checked_out=repository.head,
        base=base.commit if base else None,
        branch=words(context.branch or git(top, "branch", "--show-current"), 300) or None,
        pull_request=context.pull_request,
        ci_url=context.url,
        trunk=trunk,
        dirty=dirty,
        authors=sorted(words(each, 300) for each in authors),
        goldens=words(inside[0].resolve().relative_to(top).as_posix(), 2000) if inside else "",
    )


def words(text: str, most: int) -> str:
    """As JSON can carry it."""
    return text.encode(errors="backslashreplace").decode()[:most]
