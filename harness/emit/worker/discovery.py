"""Finding a project's families and working out their rules, in a worker."""

import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness import kinds
from harness.emit.protocol import Catalog, Description, Output
from harness.emit.worker import imports
from harness.emit.worker.probing import in_child
from harness.emit.worker.producing import produce
from harness.emit.worker.rule_reads import RuleReads
from harness.emit.worker.trace import family_import
from harness.emit.worker.trace.watch import WATCH
from harness.errors import GoldenError
from harness.functions import Function, resolved
from harness.kinds.kind import Kind
from harness.project.config import Project, check_axis
from harness.project.declare import DECLARED, Family
from harness.project.found.locating import FamilySearch
from harness.project.rules import RuleWriter
from harness.shipped import PACKAGE

_OUR_FOLDER = f"{PACKAGE}/"


@dataclass(frozen=True)
class Loaded:
    """A family with the project's defaults applied, ready to emit."""

    family: Family
    description: Description
    kinds: Mapping[str, Kind]
    scrub: tuple[Function, ...]
    invariants: tuple[Callable[..., Any], ...]
    reads: RuleReads


def discover(
    project: Project, scratch: Path | None, folder: Path, flavors: tuple[str, ...], jobs: int
) -> tuple[Catalog, dict[str, Loaded]]:
    """With the run's `scratch`, what the process uses outside that folder is watched from here on.

    `folder` and `flavors` are the launcher's.
    """
    imports.prepare(project)
    if scratch:
        family_import.start(scratch, project.families)
    with WATCH.paused():
        modules = imports.family_modules(project.families)
    for path, name in modules:
        try:
            with family_import.family_module(name):
                imports.load(path, name)
        except GoldenError:
            raise
        except BaseException as error:
            raise GoldenError(
                f"{path} cannot be imported, so nothing was compared. Fix it and run again.\n\n"
                + users_traceback(error)
            ) from None

    found: dict[str, Family] = {}
    archs = _archs(project)
    search = FamilySearch(
        root=project.root,
        limit=project.max_output,
        timeout=project.timeout,
        archs=archs,
        flavors=tuple(project.flavors),
        own_flavors=flavors,
        produce=partial(produce, project, folder, project.flavors[flavors[0]], jobs),
        in_child=in_child,
        state=project.state,
        unwatched=WATCH.paused,
    )
    searched = [family for source in project.sources for family in source.families(search)]
    for family in (*_declared(), *project.commands, *searched):
        if other := found.get(family.name.lower()):
            why = "have one name" if other.name == family.name else "would share a pin file on some systems"
            raise GoldenError(
                f"the families {other.name!r} ({other.where}) and {family.name!r} ({family.where}) {why}. "
                "Rename one."
            )
        found[family.name.lower()] = family
    writer = RuleWriter(project, WATCH.paused)
    loaded = {family.name: _load(family, project, writer, folder) for family in found.values()}
    return Catalog(archs, {name: each.description for name, each in loaded.items()}), loaded


def users_traceback(error: BaseException) -> str:
    """The traceback, without the frames of this package and of the import system."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [f for f in report.stack if not f.filename.startswith((_OUR_FOLDER, "<frozen"))]
    report.stack[:] = [f for f in report.stack if not f.filename.endswith("importlib/__init__.py")]
    return "".join(report.format())


def _declared() -> list[Family]:
    """A module that a sibling imports by its bare name runs twice, and declares its families twice."""
    modules: dict[tuple[str, str], str] = {}
    return [
        family
        for module, family in DECLARED
        if modules.setdefault((family.where, family.name), module) == module
    ]


def _archs(project: Project) -> tuple[str, ...]:
    if not isinstance(project.archs, str):
        return project.archs
    archs = resolved(project.archs)()
    archs = list(archs) if isinstance(archs, Iterable) and not isinstance(archs, str) else [archs]
    check_axis(archs, f"what `archs = {project.archs!r}` returns")
    return tuple(map(str, archs))


def _archs_of(family: Family, output: str) -> tuple[str, ...]:
    """Machine code exists where its IR does."""
    return tuple(family.output_archs.get(family.compiled_from.get(output, output), ()))


def _load(family: Family, project: Project, writer: RuleWriter, launcher: Path) -> Loaded:
    found = {}
    try:
        for output, name in family.kinds.items():
            found[output] = kinds.find(name, project.kinds)
            if family.canonicalizer and output not in family.compiled_from:
                found[output] = kinds.with_canonicalizer(found[output], family.canonicalizer)
        if family.launch and not (family.unbuilt or any(map(kinds.compiles, family.kinds.values()))):
            raise GoldenError(f"`launch` needs an output of kind {kinds.DEFAULT} to run.")
        invariants = tuple(map(resolved, family.invariants))
        (rules, inputs), former_rules = writer.rules(family), writer.former_rules(family)
    except GoldenError as error:
        raise GoldenError(f"{family.where}: {error}") from None
    description = Description(
        name=family.name,
        where=family.where,
        rules=rules,
        former_rules={} if former_rules == rules else former_rules,
        unbuilt=family.unbuilt,
        listed=None
        if family.listed is None
        else {"/".join(axes): each for axes, each in family.listed.items()},
        outputs={
            name: Output(kind.name, not kind.built_in, _archs_of(family, name))
            for name, kind in found.items()
        },
        axes=tuple(family.axes),
        labels=tuple(family.points),
        engines=tuple(family.engines),
        isolate=family.isolate,
        timeout=family.timeout or project.timeout,
    )
    reads = RuleReads(project, launcher, inputs)
    return Loaded(family, description, found, (*project.scrub, *family.scrub), invariants, reads)
