"""Tools outside the checkout are today's at every revision, so the base's output may be a branch's doing."""

from collections.abc import Iterable, Mapping
from functools import cache

from harness import ids
from harness.gate.run import Run
from harness.outcomes import INSTALLED, Outcome
from harness.pins.goldens import Goldens
from harness.pins.verdict import Judged


def unrecorded_tools(run: Run, cases: Iterable[Judged], at_base: Mapping[str, Outcome]) -> dict[str, str]:
    """For each case that has one, an outside tool that the base used and that its blessing did not record."""
    goldens = Goldens(run.project.goldens)
    recorded, record = goldens.blessing_ids(), cache(goldens.read_blessing)

    @cache
    def of_family(family: str) -> set[str]:
        """The blessings that stand in for a new case: its family's, or all if the family is new too."""
        files = [run.pinned[family]] if family in run.pinned else run.pinned.values()
        return {pin.blessing for file in files for pin in file.pins.values()}

    found: dict[str, str] = {}
    for case in (case for case in cases if case.id in at_base):
        blessings = {case.pin.blessing} if case.pin else of_family(ids.family_of(case.id))
        flavor = ids.axes_of(case.id)[1]
        tables = [record(each).tools for each in blessings & recorded]
        # A case may be new because its flavor is.
        known = [tools for each in tables for name, tools in each.items() if name == flavor or not case.pin]
        outcome = at_base[case.id]
        for tool in sorted(outcome.outside):
            if not any(_is_recorded(tool, outcome, tools) for tools in known):
                found.setdefault(case.id, tool)
    return found


def _is_recorded(tool: str, outcome: Outcome, tools: Mapping[str, str]) -> bool:
    is_package = tool in outcome.tools.get(INSTALLED, "").split()
    # The first release kept no list of installed packages, only their versions.
    names = tools[INSTALLED].split() if is_package and INSTALLED in tools else tools
    return tool in names and tools.get(tool) == outcome.tools.get(tool)
