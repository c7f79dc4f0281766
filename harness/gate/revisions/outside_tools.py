"""Tools outside the checkout are today's at every revision, so another revision's output may be wrong."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from harness import ids
from harness.errors import GoldenError
from harness.gate.run import Run
from harness.gate.tool_changes import change
from harness.history.emitting import Emitted
from harness.history.git import Repository, git
from harness.history.setup_tools import SetupTools
from harness.outcomes import ALL_PACKAGES, INSTALLED, UNREADABLE, Outcome, deciding
from harness.pins.goldens import Goldens
from harness.pins.verdict import Judged
from harness.wording import listed

# Any change to these may change any Python package.
_LOCK_FILE = re.compile(r"requirements\.(txt|in)|(uv|poetry|pdm|Pipfile|pixi)\.lock|pylock\.toml")
# A change to these counts if it names a tool.
_DEPENDENCY_FILE = re.compile(
    r".*(requirements|constraints).*\.(txt|in)|.*(pyproject|pixi|mise)\.toml|.*setup\.(py|cfg)|.*\.nix"
    r"|.*environment[^/]*\.ya?ml|.*(Docker|Container)file[^/]*|.*\.tool-versions"
    r"|\.github/workflows/.*|\.gitlab-ci\.yml"
)
_SET_UP = "Have `setup` in golden.toml build it in the checkout, in a folder on PATH"
_REQUIRE = 'Set `requirements` in golden.toml, as in requirements = "requirements.txt"'


def why_untrusted(
    run: Run, cases: Iterable[Judged], at_base: Mapping[str, Outcome], of_setup: SetupTools
) -> str:
    """Why a branch may have changed what these cases emit at its base. Empty if it cannot have."""
    goldens = Goldens(run.project.goldens)
    recorded, record = goldens.blessing_ids(), cache(goldens.read_blessing)

    @cache
    def of_family(family: str) -> set[str]:
        """The blessings that stand in for a new case: its family's, or all if the family is new too."""
        files = [run.pinned[family]] if family in run.pinned else run.pinned.values()
        return {pin.blessing for file in files for pin in file.pins.values()}

    for case in sorted((case for case in cases if case.id in at_base), key=lambda case: case.id):
        blessings = {case.pin.blessing} if case.pin else of_family(ids.family_of(case.id))
        flavor = ids.axes_of(case.id)[1]
        tables = [record(each).tools for each in blessings & recorded]
        # A case may be new because its flavor is.
        known = [tools for each in tables for name, tools in each.items() if name == flavor or not case.pin]
        outcome = at_base[case.id]
        for tool in sorted(outcome.outside):
            if not any(_is_recorded(tool, outcome, tools) for tools in known):
                return (
                    f"{case.id} comes from {tool}, which is outside the checkout and is not what its "
                    "blessing recorded, so this branch may have changed it. Run `rebless` on the trunk. "
                    f"To have it follow the checkout from then on: {_advice(tool, outcome)}"
                )
        # `rebless` does not run `setup`, so a blessing records only the tools that it names.
        if unnamed := sorted(of_setup.names - outcome.outside):
            return (
                f"`setup` uses {listed(unnamed)} from outside the checkout, which no blessing records, so "
                "this branch may have changed that. Name each by its path in `setup` or in a script of it, "
                "where a comment will do, and run `rebless` on the trunk"
            )
        if unwatched := outcome.unwatched or of_setup.unwatched:
            return (
                f"{case.id} may come from a program outside the checkout that nothing saw, since it "
                f"{unwatched}. To clear the drift instead, run `rebless` on the trunk"
            )
    return ""


def _is_recorded(tool: str, outcome: Outcome, tools: Mapping[str, str]) -> bool:
    # The first release kept no list of installed packages, only their versions.
    names = tools[INSTALLED].split() if _is_imported(tool, outcome) and INSTALLED in tools else tools
    version = outcome.tools.get(tool)
    return tool in names and tools.get(tool) == version and UNREADABLE not in (version or "")


def _is_imported(tool: str, outcome: Outcome) -> bool:
    return tool in outcome.tools.get(INSTALLED, "").split()


def _advice(tool: str, outcome: Outcome) -> str:
    if tool == ALL_PACKAGES or _is_imported(tool, outcome):
        return _REQUIRE
    return f"{_SET_UP}, or set `requirements` there if pip installs it"


def todays_tools(*sides: Mapping[str, Outcome]) -> dict[str, Outcome]:
    """Each tool from outside the checkout, with an outcome that used it."""
    return {tool: outcome for side in sides for outcome in side.values() for tool in outcome.outside}


def misfits(repository: Repository, old: Emitted, base: str, head: str | None) -> Iterator[str]:
    """Signs that today's tools are not those that the two revisions call for, each with its next step."""
    if tools := todays_tools(old.outcomes):
        yield from _declared_changes(repository, tools, base, head)
        yield from unreproduced(old, base)


def incomplete(doubts: Sequence[str]) -> list[str]:
    """The caveats of a comparison that could not really be made."""
    return [f"the comparison is incomplete: {doubt}" for doubt in doubts[:3]]


def unreproduced(emitted: Emitted, commit: str) -> Iterator[str]:
    """The revision does not give its own pins here, and was blessed with other versions of its tools."""
    for case, outcome in emitted.outcomes.items():
        if not (outcome.outside and (blessed := emitted.blessed.get(case))):
            continue
        content, tools = blessed
        if deciding(content, exact=False) == deciding(outcome.content, exact=False):
            continue
        for tool in sorted(outcome.outside & tools.keys() & outcome.tools.keys()):
            if tools[tool] != outcome.tools[tool]:
                words = change(tool, str(tools[tool]), outcome.tools[tool])
                yield f"{commit[:10]} was pinned with {words}, and misses its pins. {_advice(tool, outcome)}"
                return


def _declared_changes(
    repository: Repository, tools: Mapping[str, Outcome], base: str, head: str | None
) -> Iterator[str]:
    top, span = repository.top, [base, head] if head else [base]
    plain = ("--no-renames", "--no-ext-diff", "--no-textconv")
    packages = [tool for tool, each in tools.items() if tool == ALL_PACKAGES or _is_imported(tool, each)]
    for name in filter(None, git(top, "diff", *plain, "--name-only", "-z", *span, "--").split("\0")):
        path, touched = PurePosixPath(name), [t for t in tools if _is_source_of(t, top, name)]
        is_lock = _LOCK_FILE.fullmatch(path.name) and repository.folder.is_relative_to(top / path.parent)
        if is_lock or _DEPENDENCY_FILE.fullmatch(name):
            with suppress(GoldenError):
                patch = git(top, "diff", *plain, "--unified=0", *span, "--", name).partition("\n@@")[2]
                lines = [line.partition("#")[0].strip() for line in re.findall(r"\n[-+](.*)", patch)]
                touched = [tool for tool in tools if any(_names(tool, line) for line in lines)]
                touched = touched or (packages if is_lock and any(lines) else [])
            advice = touched and _advice(touched[0], tools[touched[0]])
        else:
            advice = "Install the checkout's copy with `pip install -e`, which each revision then replaces"
        if touched:
            yield f"{name} differs between the two, but both ran today's {listed(sorted(touched))}. {advice}"


def _names(tool: str, line: str) -> bool:
    """Whether a line gives a version of the tool, as `kc-compiler>=7.2` and `apt install kc-7` do."""
    word = re.escape(re.sub(r"[-.\d]+$", "", tool) or tool).replace("_", "[-_.]")
    return bool(re.search(rf"(?<![a-z]){word}([-_][-\w]+)?(\[.*\])?\W{{1,5}}v?\d", line, re.IGNORECASE))


def _is_source_of(tool: str, top: Path, name: str) -> bool:
    """Whether a changed file is in the checkout's own copy of a package that was imported from elsewhere."""
    folders = (top / each for each in PurePosixPath(name).parents if each.name == tool)
    return name.endswith(".py") and any((folder / "__init__.py").exists() for folder in folders)
