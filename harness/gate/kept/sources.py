"""Whether all that a check rested on is still as it was: sources, tools, settings and pins."""

from dataclasses import dataclass
from typing import NamedTuple

from harness import ids
from harness.emit.cache.environment_key import setting
from harness.emit.cache.recheck import FileState, Unsteady
from harness.emit.cache.usage import Usage
from harness.emit.worker.trace import facts, uses
from harness.emit.worker.trace.facts import Facts
from harness.pins.goldens import Goldens
from harness.pins.verdict import Verdict
from harness.project.config import FILE, Project
lazy from harness.gate.tool_changes import known_llvms


class Staleness(NamedTuple):
    """Why a kept result cannot be taken for today's."""

    words: str
    is_certain: bool


@dataclass(frozen=True)
class Basis:
    """What one check used, as the cache saw it."""

    setting: dict[str, str]
    sources: Facts
    pins: Facts
    hashes: dict[str, list[str]]  # They spare the reading of files that nothing has touched.
    unwatched: str  # Why it may have used more.

    @classmethod
    def of(cls, project: Project, verdict: Verdict, usage: Usage | None, started: int) -> Basis:
        """`started` is when the check began, in nanoseconds."""
        sources, modules, unwatched = _sources(project, verdict, usage)
        hashes = dict(usage.state.hashes) if usage and usage.state else {}
        goldens, pins = Goldens(project.goldens), {}
        questions = [f"file {goldens.pin_path(family)}" for family in goldens.families()]
        questions += [f"list {folder}" for folder in (goldens.folder, goldens.records)]
        files = FileState(project, hashes, started)
        try:
            pins = files.settled({each: facts.ask(each) for each in questions})
            sources |= files.settled({each: facts.ask(each) for each in modules})
        except Unsteady as why:
            unwatched = str(why)
        return cls(_setting(project), sources, pins, hashes, unwatched)

    def staleness(self, project: Project, with_pins: bool = True) -> Staleness | None:
        now, files = _setting(project), FileState(project, dict(self.hashes), since=0)
        changed = [
            f"{name} changed" for name in now | self.setting if now.get(name) != self.setting.get(name)
        ]
        if how := changed[0] if changed else files.change(self.sources):
            return Staleness(f"the sources have changed since: {how}", True)
        if with_pins and (how := files.change(self.pins)):
            return Staleness(f"the pins have changed since: {how}", True)
        if self.unwatched:
            return Staleness(f"the sources may have changed since, unseen: {self.unwatched}", False)
        return None


def _setting(project: Project) -> dict[str, str]:
    """A new day makes the cache emit again, to be safe. It is no change that a person made."""
    found = {name: value for name, value in setting(project).items() if name != "the date"}
    return found | {f"a [[command]] of {FILE}": facts.digest(project.commands)}


def _sources(project: Project, verdict: Verdict, usage: Usage | None) -> tuple[Facts, list[str], str]:
    """The cache's facts, a question about each module that ran, and why the check may have used more.

    The cache's answers about modules will not do: a reused family's is of an earlier version of the file.
    Modules count whole, since a family's launches run where nothing records which functions they call.
    """
    if not (usage and (state := usage.state)):
        return {}, [], f"that check ran without the cache{f' ({usage.off})' if usage and usage.off else ''}"
    unwatched = "" if state.catalogs else "the families' files were not steady during that check"
    groups = [state.shared, state.catalog_facts]
    for family in sorted({ids.family_of(case.id) for case in verdict.cases if case.outcome}, reverse=True):
        if entry := state.families.get(family):
            groups.append(entry.facts)
        else:
            unwatched = (
                f"the cache could not follow {family} ({usage.not_kept.get(family, 'it kept nothing')})"
            )
    found, modules, flavors = {}, set(), set()
    for question, answer in (fact for group in groups for fact in group.items()):
        kind, path = facts.split(question)
        if kind == "toolchain":  # Asking it again would start a process.
            flavors.add(path)
        elif uses.is_code(kind):
            modules.add(f"file {path}")
        else:
            found[question] = answer
    for _, files in known_llvms(project, flavors).values():
        found |= files
    return found, sorted(modules), unwatched
