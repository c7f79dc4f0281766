"""Finding a project's families and working out their rules, in a worker."""

import json
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import kinds
from harness.emit.protocol import Catalog, Description, Output
from harness.emit.worker import imports
from harness.emit.worker.probing import in_child
from harness.emit.worker.trace import importing
from harness.emit.worker.trace.watch import WATCH
from harness.errors import GoldenError
from harness.functions import Function, fingerprint, name_of, resolved
from harness.kinds.kind import Kind
from harness.project import scrub
from harness.project.config import Project, check_axis
from harness.project.declare import DECLARED, Family
from harness.project.found.search import FamilySearch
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


def discover(project: Project, scratch: Path | None) -> tuple[Catalog, dict[str, Loaded]]:
    """With the run's `scratch`, what the process uses outside that folder is watched from here on."""
    imports.prepare(project)
    if scratch:
        importing.start(scratch, project.families)
    with WATCH.paused():
        modules = imports.family_modules(project.families)
    for path, name in modules:
        try:
            with importing.family_module(name):
                imports.load(path, name)
        except GoldenError:
            raise
        except BaseException as error:
            raise GoldenError(
                f"{path} cannot be imported, so nothing was compared. Mend it and run again.\n\n"
                + users_traceback(error)
            ) from None

    found: dict[str, Family] = {}
    search = FamilySearch(project.root, project.max_output, project.timeout, in_child)
    searched = [family for source in project.sources for family in source.families(search)]
    for family in (*_declared(), *project.commands, *searched):
        if other := found.get(family.name.lower()):
            why = "have one name" if other.name == family.name else "would share a pin file on some systems"
            raise GoldenError(
                f"the families {other.name!r} ({other.where}) and {family.name!r} ({family.where}) {why}. "
                "Rename one."
            )
        found[family.name.lower()] = family
    loaded = {family.name: _load(family, project) for family in found.values()}
    return Catalog(_archs(project), {name: each.description for name, each in loaded.items()}), loaded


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


def _portable(rule: str, root: Path) -> str:
    """A rule that scrubs the project's path is the same rule in every checkout."""
    spellings = (re.escape(json.dumps(form)[1:-1]) for form in (str(root), re.escape(str(root))))
    return re.sub(rf"(?<![\w.])(?:{'|'.join(spellings)})(?![-\w])", "{root}", rule) if root.name else rule


def _named(name: Callable[[Function], str], function: Function) -> str:
    found = resolved(function)
    with WATCH.paused():  # Reading one family's source here makes no other depend on it.
        return name(found)


def _load(family: Family, project: Project) -> Loaded:
    rules = {"compare": family.compare or project.compare}
    scrubs = (*project.scrub, *family.scrub)
    found = {}
    try:
        for output, name in family.kinds.items():
            kind = kinds.find(name, project.kinds)
            suffix = f"#{output}" if output else ""
            rules[f"kind{suffix}"] = name
            rules[f"canonicalizer{suffix}"] = f"{name} {kind.version}"
            if family.canonicalizer and output not in family.compiled_from:
                kind = kinds.with_canonicalizer(kind, family.canonicalizer)
                rules[f"canonicalizer{suffix}"] = f"function {_named(fingerprint, family.canonicalizer)}"
            elif name in project.kinds:
                rules[f"canonicalizer{suffix}"] += (
                    f" {_named(fingerprint, project.kinds[name].canonicalizer)}"
                )
            found[output] = kind
        rules |= {f"scrub.{number}": _named(scrub.describe, rule) for number, rule in enumerate(scrubs, 1)}
        invariants = tuple(map(resolved, family.invariants))
    except GoldenError as error:
        raise GoldenError(f"{family.where}: {error}") from None
    rules |= {f"engine.{name}": "must agree" for name in family.engines}
    if invariants:
        rules["invariants"] = " ".join(sorted(map(name_of, invariants)))
    if family.protocol:
        rules["protocol"] = family.protocol
    if family.triple is not None:
        rules["triple"] = ascii(family.triple)[1:-1] or '""'
    description = Description(
        name=family.name,
        where=family.where,
        rules={name: _portable(value, project.root) for name, value in rules.items()},
        outputs={output: Output(kind.name, not kind.built_in) for output, kind in found.items()},
        axes=tuple(family.axes),
        labels=tuple(family.points),
        engines=tuple(family.engines),
        isolate=family.isolate,
        timeout=family.timeout or project.timeout,
        has_inputs=family.inputs is not None,
    )
    return Loaded(family, description, found, scrubs, invariants)
