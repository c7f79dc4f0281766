"""Calling one engine on one case, and turning what it gives into bytes."""

import copy
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from harness import kinds
from harness.emit.environment import as_at_import
from harness.emit.protocol import Task
from harness.emit.worker.discovery import Loaded
from harness.emit.worker.trace.watch import WATCH
from harness.emitter import Case, Emitter, Refused
from harness.errors import BadArtifact
from harness.kinds.kind import Kind
from harness.outcomes import decoded, encoded
from harness.project.command import Command, too_large
from harness.project.config import Project
from harness.project.scrub import scrubbed
from harness.subprocesses import tail

# Our own calls for each case need no watching, which replaces only names in modules.
_OS = SimpleNamespace(chdir=os.chdir, access=os.access)
_REFUSE = "To decline a case, refuse it with a reason."


@contextmanager
def fresh_case(project: Project, loaded: Loaded, task: Task, scratch: Path) -> Iterator[Case]:
    """Nothing that the last emitter did to its parameters, folder or working directory carries over."""
    _OS.chdir(project.root)
    try:
        yield Case(
            task.id, task.arch, task.flavor, copy.deepcopy(dict(loaded.family.points[task.label])), scratch
        )
    finally:
        if _OS.access(scratch, os.F_OK):
            with WATCH.paused():
                shutil.rmtree(scratch, ignore_errors=True)


def emit(loaded: Loaded, engine: Emitter | Command, case: Case, limit: int, log: Path) -> dict[str, bytes]:
    """Each output by its name."""
    family, outputs = loaded.family, loaded.description.outputs
    names = [name for name in family.emitted_kinds if outputs[name].is_on(case.arch)]
    if excuse := family.excuse(case.arch, case.flavor):
        raise Refused(excuse)
    if isinstance(engine, Command):
        value: object = engine.output(case, limit, lambda: tail(log))
        if family.outputs:
            value = {name: _written(case.tmp / name, limit) for name in names}
            if extra := [name for name in family.outputs if name not in names and (case.tmp / name).exists()]:
                raise BadArtifact(
                    f"the command wrote {extra[0]!r}, which {case.arch} does not have. Fix `output_archs`."
                )
    else:
        value = engine(case)
    values = value if family.outputs else {names[0]: value}
    if not isinstance(values, Mapping) or set(values) != set(names):
        got = f"the outputs {list(values)}" if isinstance(values, Mapping) else type(values).__name__
        advice = f" on {case.arch}, or fix `output_archs`" if family.output_archs else ""
        raise BadArtifact(f"the emitter returned {got}. Return a dict with the keys {names}{advice}.")
    return {name: _serialized(values[name], loaded.kinds[name], limit) for name in names}


def scrub(loaded: Loaded, emitted: bytes) -> bytes:
    if not loaded.scrub:
        return emitted
    with as_at_import(decoded(emitted)) as text, loaded.reads.watching():
        return encoded(scrubbed(text, loaded.scrub))


def checked_canonical(text: str, kind: Kind, triple: str | None) -> str:
    if not text.removeprefix("\ufeff").strip():
        raise BadArtifact(f"the output is empty. {_REFUSE}")
    canonical = kind.canonical(text)
    if not canonical.strip():
        raise BadArtifact(f"the output holds nothing but comments. {_REFUSE}")
    if kind.check:
        kind.check(canonical if kind.built_in else kinds.BUILT_IN[kind.name].canonical(text), triple)
    return canonical


def _written(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise BadArtifact(f"the command did not write its output {path.name!r}. Write {{tmp}}/{path.name}.")
    with path.open("rb") as file:
        return file.read(limit + 1)


def _serialized(value: object, kind: Kind, limit: int) -> bytes:
    if not isinstance(value, str | bytes):
        if value is None or not kind.serialize:
            raise BadArtifact(f"the emitter returned {type(value).__name__}. Return the {kind.name} output.")
        value = kind.serialize(value)
    data = encoded(value) if isinstance(value, str) else value
    if len(data) > limit:
        raise BadArtifact(too_large(limit))
    return data
