"""A worker: emits the cases that it is sent, and answers with their digests."""

import copy
import faulthandler
import itertools
import os
import shutil
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness import ids, kinds
from harness.command import Command
from harness.config import Project
from harness.emit import wire
from harness.emit.discovery import Loaded, users_traceback
from harness.emit.executor import Keep, Mode, Task
from harness.emit.tools import tool_versions
from harness.emitter import Case, Emitter, Refused
from harness.errors import BadArtifact, GoldenError
from harness.kinds.kind import Kind
from harness.outcomes import Artifact, Digests, Failure, Outcome, Refusal, decoded, encoded, sha256
from harness.scrub import scrubbed


class Worker:
    def __init__(self, project: Project, families: Mapping[str, Loaded], folder: Path) -> None:
        self._project, self._families, self._folder = project, families, folder
        self._numbers = itertools.count()

    def serve(self, coordinator: wire.Wire) -> None:
        # The coordinator's signal before it kills a worker, so that the log says where it hung.
        faulthandler.register(signal.SIGUSR1, chain=True)
        # Otherwise an emitter's children would keep the connection open, and hide a crash.
        os.register_at_fork(after_in_child=coordinator.close)
        with suppress(EOFError, OSError):
            coordinator.send(None)
            while True:
                tasks, mode = coordinator.recv()
                for task in tasks:
                    coordinator.send(self._outcomes(task, mode))

    def _outcomes(self, task: Task, mode: Mode) -> list[Outcome]:
        loaded = self._families[task.family]
        params = copy.deepcopy(dict(loaded.family.points[task.label]))
        case = Case(task.id, task.arch, task.flavor, params, self._folder / "tmp")
        os.chdir(self._project.root)
        with suppress(OSError):  # An emitter may have closed or replaced it.
            if os.fstat(2).st_size:
                os.truncate(self._folder / "log", 0)
        try:
            values = self.emit(loaded, loaded.family.emit, case)
            outcomes = [self._outcome(loaded, task, mode, name, value) for name, value in values.items()]
            if mode.confirming:
                outcomes[0] = replace(outcomes[0], tools=tool_versions(loaded.family.emit, case))
        except BaseException as error:
            content = Refusal(str(error)) if isinstance(error, Refused) else self._failure(error)
            outcomes = [Outcome(ids.output_id(task.id, name), content) for name in loaded.kinds]
        if case.scratch.exists():
            shutil.rmtree(case.scratch, ignore_errors=True)
        return outcomes

    def emit(self, loaded: Loaded, emitter: Emitter | Command, case: Case) -> dict[str, bytes]:
        """Each output by its name."""
        family, limit = loaded.family, self._project.max_output
        for axis in (f"{case.arch}/{case.flavor}", case.arch, case.flavor):
            if axis in family.unsupported:
                raise Refused(family.unsupported[axis])
        if isinstance(emitter, Command):
            value: object = emitter.output(case, limit)
            if family.outputs:
                value = {name: _written(case.tmp / name, limit) for name in family.outputs}
        else:
            value = emitter(case)
        values = value if family.outputs else {"": value}
        if not isinstance(values, Mapping) or set(values) != set(loaded.kinds):
            got = f"the outputs {list(values)}" if isinstance(values, Mapping) else type(values).__name__
            raise BadArtifact(
                f"the emitter returned {got}. Return a dict with the keys {list(loaded.kinds)}."
            )
        return {name: _serialized(values[name], kind, limit) for name, kind in loaded.kinds.items()}

    def _outcome(self, loaded: Loaded, task: Task, mode: Mode, name: str, emitted: bytes) -> Outcome:
        output, kind, pinned = ids.output_id(task.id, name), loaded.kinds[name], task.pinned.get(name)
        try:
            data = encoded(scrubbed(decoded(emitted), loaded.scrub)) if loaded.scrub else emitted
            raw = sha256(data)
            if pinned and pinned.raw == raw:
                return Outcome(output, pinned)
            canonical = encoded(_checked_canonical(decoded(data), kind, loaded.family.triple))
        except Exception as error:
            return Outcome(output, self._failure(error))
        digests = Digests(raw, sha256(canonical))
        passes = pinned and pinned.canonical == digests.canonical and not loaded.description.exact
        if passes and mode.keep is Keep.FAILING:
            return Outcome(output, digests)
        path = self._folder / str(next(self._numbers))
        unscrubbed = emitted if emitted != data else None
        return Outcome(
            output, digests, Artifact.write(path, data, unscrubbed, None if kind.built_in else canonical)
        )

    def _failure(self, error: BaseException) -> Failure:
        printed = wire.tail(self._folder / "log")
        if isinstance(error, GoldenError):
            return Failure(str(error), printed)
        trace = users_traceback(error)
        summary = f"{type(error).__name__}: {error}".partition("\n")[0][:300].removesuffix(": ")
        return Failure(summary, printed + trace[-wire.LOG_TAIL :])


def _written(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise BadArtifact(
            f"the command did not write the output {path.name!r}. Write it to {{tmp}}/{path.name}."
        )
    with path.open("rb") as file:
        return file.read(limit + 1)


def _serialized(value: object, kind: Kind, limit: int) -> bytes:
    if not isinstance(value, str | bytes):
        if value is None or not kind.serialize:
            raise BadArtifact(f"the emitter returned {type(value).__name__}. Return the {kind.name} output.")
        value = kind.serialize(value)
    data = encoded(value) if isinstance(value, str) else value
    if len(data) > limit:
        raise BadArtifact(
            f"the output is over the limit of {limit >> 20} MB. Raise `max_output_mb` if it must be."
        )
    return data


def _checked_canonical(text: str, kind: Kind, triple: str | None) -> str:
    if not text.removeprefix("\ufeff").strip():
        raise BadArtifact("the output is empty. To decline a case, refuse it with a reason.")
    canonical = kind.canonical(text)
    if not canonical.strip():
        raise BadArtifact(
            "the output holds nothing but comments. To decline a case, refuse it with a reason."
        )
    if kind.check:
        kind.check(canonical if kind.built_in else kinds.BUILT_IN[kind.name].canonical(text), triple)
    return canonical
