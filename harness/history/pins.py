"""The pins that commits hold. Review, inherited drift and `golden log` all read them here.

A commit's pins are those that the gate would find in a checkout of it: in the folder that the commit's own
golden.toml names, wherever the project was then, and through the commit's own links.
"""

import posixpath
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

from harness.history import moves
from harness.history.git import GitError, Repository, git, object_reader
from harness.history.trees import Entry, Trees
from harness.pins.file import FamilyPins, Pin, parse_pin
from harness.project import config


@dataclass(frozen=True)
class PinEdit:
    """How a family's file in a commit differs from that in one of the commit's parents."""

    commit: str
    family: str
    # Each side has the file's rules, and only the pins that differ. It is None if there is no file.
    before: FamilyPins | None
    after: FamilyPins | None
    from_first_parent: bool
    parent_has_record: Callable[[str], bool]  # Takes a blessing's id.

    def cases(self) -> Iterator[tuple[str, Pin | None, Pin | None]]:
        """Each case that it changed, with the old pin and the new."""
        old, new = (side.pins if side else {} for side in (self.before, self.after))
        return ((case, old.get(case), new.get(case)) for case in old.keys() | new.keys())


def pins_at(repository: Repository, commit: str) -> dict[str, str]:
    """The text of each family's pin file."""
    folder = moves.folder_at(repository, commit)
    with object_reader(repository.top) as read:
        trees = Trees(repository.top, read)
        files = _PinFiles(trees, [folder] if folder else []).at(commit)
        return {family: trees.text(entry) for family, entry in files.items()}


def blessings_at(repository: Repository, commit: str) -> set[str]:
    """The ids of the blessings whose records a commit has."""
    folder = moves.folder_at(repository, commit)
    with object_reader(repository.top) as read:
        files = _PinFiles(Trees(repository.top, read), [folder] if folder else [])
        return set(files.named(commit, "blessings", ".json"))


def added_records(repository: Repository, parents: Mapping[str, str | None]) -> dict[str, dict[str, str]]:
    """For each commit, the text of each blessing's record that it has and its given parent lacks, by id."""
    with object_reader(repository.top) as read:
        trees = Trees(repository.top, read)
        files, found = _PinFiles(trees, moves.folders(repository, [repository.head])), {}
        for commit, parent in parents.items():
            old, new = (files.named(each, "blessings", ".json") if each else {} for each in (parent, commit))
            found[commit] = {name: trees.text(entry) for name, entry in new.items() if name not in old}
        return found


def pin_edits(
    repository: Repository, families: Collection[str] | None, tips: Sequence[str], since: str | None = None
) -> Iterator[PinEdit]:
    """The edits to these families, or to all, in the history of `tips` but not of `since`. Parents first."""
    with object_reader(repository.top) as read:
        trees = Trees(repository.top, read)
        files = _PinFiles(trees, moves.folders(repository, tips))

        # One edit's new side is usually the next one's old side.
        @lru_cache(maxsize=2 * len(files.at(tips[0]) if families is None else families))
        def lines(entry: Entry | None) -> frozenset[str]:
            return frozenset(trees.text(entry).split("\n") if entry else ())

        for commit, parents in _commits(repository, trees, files, tips, since):
            after = files.at(commit)
            for number, parent in enumerate(parents or [""]):
                before, has_record = files.at(parent) if parent else {}, partial(files.has_record, parent)
                for family in sorted({*before, *after}) if families is None else families:
                    old, new = before.get(family), after.get(family)
                    if old != new:
                        sides = _side(family, lines(old), lines(new)), _side(family, lines(new), lines(old))
                        yield PinEdit(commit, family, *sides, number == 0, has_record)


def readable_pins(family: str, lines: Iterable[str]) -> FamilyPins:
    """What can be read of a committed file, which may be damaged. Of a repeated line, the first counts."""
    rules: dict[str, str] = {}
    pins: dict[str, Pin] = {}
    blessing = ""
    for line in map(str.strip, lines):
        if line.startswith(f"{family}/") and (parsed := parse_pin(line)):
            pins.setdefault(*parsed)
            continue
        match line.split(" ", 2):
            case ["rule", name, value]:
                rules.setdefault(name, value)
            case ["rules-blessing", value]:
                blessing = blessing or value
    return FamilyPins(rules, blessing, pins)


def _side(family: str, own: frozenset[str], other: frozenset[str]) -> FamilyPins | None:
    rules = (line for line in own if line.lstrip().startswith("rule"))
    return readable_pins(family, sorted({*rules, *(own - other)})) if own else None


class _PinFiles:
    """Finds a project's pin files in any commit."""

    def __init__(self, trees: Trees, folders: Sequence[Path]) -> None:
        """The project is in the first of `folders` in which a commit has a golden.toml."""
        self._trees, self._folders = trees, folders
        self.at, self._setting = cache(self._at), cache(self._goldens_setting)
        self.has_record = cache(self._has_record)

    def named(self, commit: str, subfolder: str, suffix: str) -> dict[str, Entry]:
        """By stem, the files with this suffix in a subfolder of the commit's goldens folder."""
        if (goldens := self._goldens(commit)) is None:
            return {}
        path, folder = self._trees.find(commit, posixpath.join(goldens, subfolder))
        files = {}
        for name, listed in self._trees.listing(folder.object).items() if folder and folder.is_folder else ():
            if name.endswith(suffix) and not name.startswith("."):
                entry = listed if listed.is_file else self._trees.find(commit, f"{path}/{name}")[1]
                if entry and entry.is_file:
                    files[name.removesuffix(suffix)] = entry
        return files

    def _at(self, commit: str) -> dict[str, Entry]:
        return self.named(commit, ".", ".pins")

    def _has_record(self, commit: str, blessing: str) -> bool:
        """Git looks the name up, since listing every commit's records would take quadratic time."""
        goldens = self._goldens(commit) if commit else None
        folder = self._trees.find(commit, f"{goldens}/blessings")[1] if goldens else None
        with suppress(GitError, UnicodeError):
            return bool(folder and self._trees.read(f"{folder.object}:{blessing}.json"))
        return False

    def _goldens(self, commit: str) -> str | None:
        for folder in self._folders:
            _, settings = self._trees.find(commit, str(folder / config.FILE))
            if settings and settings.is_file:
                return posixpath.join(folder, self._setting(settings))
        return None

    def _goldens_setting(self, settings: Entry) -> str:
        with suppress(tomllib.TOMLDecodeError):
            if isinstance(named := tomllib.loads(self._trees.text(settings)).get("goldens"), str):
                return named
        return "goldens"


def _commits(
    repository: Repository, trees: Trees, files: _PinFiles, tips: Sequence[str], since: str | None
) -> list[tuple[str, list[str]]]:
    """The commits that may have changed the pins, each with its parents, oldest first.

    Git lists the commits that touched the paths which lead to the pins. One of those may show that the pins
    were elsewhere before it, so git is asked again until no new path turns up.
    """
    for tip in tips:
        files.at(tip)
    asked: set[str] = set()
    commits: list[tuple[str, list[str]]] = []
    revisions = [*tips, f"^{since}"] if since else tips
    while asked != trees.visited:
        asked = set(trees.visited)
        options = ("--full-history", "--topo-order", "--reverse", "--format=%H %P")
        listed = git(repository.top, "log", *options, *revisions, "--", *sorted(asked))
        commits = [(commit, parents) for commit, *parents in map(str.split, listed.splitlines())]
        for commit, parents in commits:
            for each in (commit, *parents):
                files.at(each)
    return commits
