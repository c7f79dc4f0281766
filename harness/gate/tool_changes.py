"""How today's tools and LLVMs differ from those that the pins' blessings recorded."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from pathlib import Path

from harness import ids
from harness.emit.worker.trace.facts import Facts, ask, digest
from harness.errors import GoldenError
from harness.files import locked, write_atomically
from harness.gate.run import Run
from harness.outcomes import DIGEST, INSTALLED
from harness.pins.blessing import Blessing
from harness.pins.goldens import Goldens
from harness.pins.verdict import Status
from harness.project.config import Project
from harness.wording import listed
lazy from harness.emit.worker.versions import installed_version
lazy from harness.llvm.toolchains.compilers import Compilers
lazy from harness.llvm.toolchains.finding import Toolchain

_LLVM = re.compile(r"\(LLVM ([^)]+)\)")
_MOST_TOLD = 5


def tool_changes(run: Run) -> list[str]:
    """Sentences such as "pinned with kc 7.1, now 7.2".

    A failing case is compared with its own blessing. A pin that still matches keeps its blessing through
    an upgrade, so for the rest only the latest record of each tool counts.
    """
    cases = run.verdict.cases
    today: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for case in cases:
        if case.outcome and case.outcome.tools:
            for tool, version in case.outcome.tools.items():
                today[ids.axes_of(case.id)[1]][tool].add(version)
    records = _records(run.project, {case.pin.blessing for case in cases if case.pin})
    failing = [case for case in cases if case.status is not Status.MATCH and case.differs]
    blamed = {(case.pin.blessing, ids.axes_of(case.id)[1]) for case in failing if case.pin}

    pinned: set[tuple[str, str, str]] = set()
    latest: dict[tuple[str, str], str] = {}
    for record in records:
        for flavor, tool, version in _versions(record):
            if (record.id, flavor) in blamed:
                pinned.add((flavor, tool, version))
                latest.pop((flavor, tool), None)
            elif tool != "python" and DIGEST not in version:  # Those two differ on most machines.
                latest[flavor, tool] = version
    pinned |= {(flavor, tool, version) for (flavor, tool), version in latest.items()}

    if run.project.producers and blamed:  # A check does not see what a `[[files]]` command imports.
        for flavor, tool, _ in pinned:
            if flavor in run.project.flavors and not today[flavor][tool]:
                today[flavor][tool] = _installed(run.project.flavors[flavor].python, tool)
    compiled = {flavor for flavor, tool, _ in pinned if tool == "LLVM" and _is_checked(run, flavor)}
    for flavor, (version, _) in known_llvms(run.project, compiled).items():
        today[flavor]["LLVM"].add(version)
    flavors: dict[str, list[str]] = defaultdict(list)
    for flavor, tool, version in sorted(pinned, key=lambda each: (each[1] == "python", each)):
        now = today[flavor][tool] - {""}
        # A record lists the versions of all the tools that have this name.
        if now and not any(f", {each}, " in f", {version}, " for each in now):
            flavors[f"pinned with {change(tool, version, min(now))}"].append(flavor)
    is_plain = len(run.project.flavors) == 1
    return [words if is_plain else f"{listed(names)}: {words}" for words, names in flavors.items()][
        :_MOST_TOLD
    ]


def change(tool: str, old: str, new: str) -> str:
    """As in "kc 7.1, now 7.2". A program's version is a line that it printed, perhaps with its name."""
    if DIGEST in old or DIGEST in new:
        return f"another build of {tool}"
    old, new = old.removeprefix(f"{tool} "), new.removeprefix(f"{tool} ")
    return f"{tool} {old}, now {new}" if old[:1].isdigit() else f"{tool} ({old}), now ({new})"


def _installed(python: str, package: str) -> set[str]:
    """The versions of a package in the environment of an interpreter."""
    return {installed_version(package, f"{folder}/") or "" for folder in _package_folders(python)}


def _package_folders(program: str) -> list[Path]:
    return list(Path(program).parent.parent.glob("lib/python*/site-packages"))


def _records(project: Project, blessings: Set[str]) -> list[Blessing]:
    """Oldest first. A record that cannot be read changes no verdict here."""
    goldens, found = Goldens(project.goldens), []
    for blessing in sorted(blessings):
        with suppress(GoldenError, OSError):
            found.append(goldens.read_blessing(blessing))
    return sorted(found, key=lambda record: record.time.timestamp())


def _versions(record: Blessing) -> Iterator[tuple[str, str, str]]:
    """Each flavor, tool and version."""
    for flavor, tools in record.tools.items():
        yield from (
            (flavor, t, str(version)) for t, version in tools.items() if t not in (INSTALLED, "harness")
        )
    for flavor, verified in record.verified.items():
        if match := _LLVM.search(str(verified.get("toolchain"))):
            yield flavor, "LLVM", match[1]


def _is_checked(run: Run, flavor: str) -> bool:
    return any(case.outcome and ids.axes_of(case.id)[1] == flavor for case in run.verdict.cases)


def known_llvms(project: Project, flavors: Set[str]) -> Mapping[str, tuple[str, Facts]]:
    """As `_ask` gives them. Asking starts a process, so the answers are kept while they hold."""
    if not flavors:
        return {}
    llvm = project.llvm
    key = digest([llvm, os.environ.get("PATH"), time.strftime("%F", time.gmtime())])
    file = llvm.cache.with_name("llvm-versions.json") if llvm.cache else None
    known: dict[str, tuple[str, Facts]] = {}
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        for flavor, (version, stamps) in (json.loads(file.read_bytes())[key] if file else {}).items():
            if all(ask(question) == answer for question, answer in stamps.items()):
                known[flavor] = str(version), stamps
    if missing := flavors - known.keys():
        known |= {flavor: _ask(project, flavor) for flavor in missing}
        with suppress(OSError):
            if file:
                with locked(project.state()):
                    write_atomically(file, json.dumps({key: known}))
    return {flavor: known[flavor] for flavor in flavors}


def _ask(project: Project, flavor: str) -> tuple[str, Facts]:
    """The version, which is empty if the flavor has no LLVM, and facts that change with the toolchain."""
    llvm = project.llvm
    with Compilers(llvm) as compilers:
        found = compilers.toolchain(flavor)
    version, programs = (found.version, found.programs) if isinstance(found, Toolchain) else ("", ())
    linked = llvm.pipelines[flavor].link if flavor in llvm.pipelines else ()
    folders = [
        llvm.root / (llvm.installed or ".toolchains"),
        *(_package_folders(programs[0]) if programs else ()),
    ]
    questions = [*(f"stat {file}" for file in (*programs, *linked)), *(f"times {each}" for each in folders)]
    return version, {question: ask(question) for question in questions}
