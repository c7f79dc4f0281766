"""A worker: emits the cases that it is sent, all of one family, and answers with their digests."""

import faulthandler
import itertools
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from harness import ids
from harness.emit import wire
from harness.emit.protocol import SLOW, Keep, Mode, Task
from harness.emit.worker import engines, parity
from harness.emit.worker.answers import HELD, PROGRESS, Answers
from harness.emit.worker.discovery import Loaded, users_traceback
from harness.emit.worker.parity import Given
from harness.emit.worker.tools import ToolLog
from harness.emit.worker.trace import family_import
from harness.emit.worker.trace.facts import UNSTEADY
from harness.emit.worker.trace.watch import WATCH
from harness.emit.worker.versions import VersionLog
from harness.emitter import Case, Emitter, Refused
from harness.errors import GoldenError
from harness.functions import UNPINNED, name_of
from harness.outcomes import Artifact, Digests, Failure, Outcome, Refusal, Violation, decoded, encoded, sha256
from harness.project.command import Command
from harness.project.config import Project
from harness.subprocesses import LOG_TAIL, tail

if TYPE_CHECKING:
    from harness.llvm.toolchains.compilers import Compilers


class Worker:
    def __init__(self, project: Project, families: Mapping[str, Loaded], folder: Path) -> None:
        self._project, self._families, self._log = project, families, folder / "log"
        self._paths = (folder / str(number) for number in itertools.count())
        self._scratch = folder / "tmp"
        self._launcher = folder.parent
        self._progress, self._begun = (folder / PROGRESS).open("r+b", buffering=0), itertools.count()
        self._versions = VersionLog(self._launcher)

    def serve(self, coordinator: wire.Wire) -> None:
        # The coordinator's signal before it kills a worker, so that the log says where it hung.
        faulthandler.register(signal.SIGUSR1, chain=True)
        # Otherwise an emitter's children would keep the connection open, and hide a crash.
        os.register_at_fork(after_in_child=coordinator.close)
        os.register_at_fork(after_in_child=self._progress.close)  # One that returns here must not emit on.
        with suppress(EOFError, OSError):
            coordinator.send(None)
            WATCH.restart()
            while True:
                tasks, mode = coordinator.recv()
                family_import.emitting(self._families[tasks[0].family].family)
                for answer in self._answers(tasks, mode):
                    coordinator.send(answer)

    def _answers(self, tasks: list[Task], mode: Mode) -> Iterator[Answers]:
        """Quick cases are answered together, since waking the coordinator takes a core from an emitter."""
        loaded, held, slowest = self._families[tasks[0].family], list[list[Outcome]](), 0.0
        began = answered = now = monotonic()
        for done, task in enumerate(tasks, 1):
            started = now
            os.pwrite(self._progress.fileno(), b"%20d" % next(self._begun), 0)
            held.append(
                self._launches(loaded, task) if mode.launching else self._outcomes(loaded, task, mode)
            )
            slowest = max(slowest, (now := monotonic()) - started)
            is_last = done == len(tasks) or (now - began > SLOW and done >= mode.smallest_batch)
            if is_last or now - answered > HELD:
                yield Answers(held, WATCH.news(with_code=is_last), slowest, is_last)
                if is_last:
                    return
                held, answered = [], (now := monotonic())

    def _outcomes(self, loaded: Loaded, task: Task, mode: Mode) -> list[Outcome]:
        given = _given(loaded, task, mode) or self._emit(loaded, loaded.family.emit, task, mode)
        others = {
            name: self._emit(loaded, engine, task, mode)
            for name, engine in loaded.family.engines.items()
            if mode.checking and name not in mode.without_engines and not isinstance(given, Failure)
        }
        outcomes: dict[str, Outcome] = {}
        for name in loaded.description.outputs_on(task.arch):
            try:
                outcome = self._outcome(loaded, task, mode, name, given)
                if source := loaded.family.compiled_from.get(name):  # It may be selected without its IR.
                    outcome = replace(outcome, violations=outcomes[source].violations)
                elif (others or loaded.invariants or loaded.reads.faults()) and mode.checking:
                    found = [*parity.violations(loaded, name, given, others, self._paths)]
                    found += self._broken_invariants(loaded, task, name, given)
                    found += (Violation("invariant", UNPINNED, each) for each in loaded.reads.faults())
                    outcome = replace(outcome, violations=tuple(found))
            except BaseException as error:
                outcome = Outcome(ids.output_id(task.id, name), self._failure(error))
            outcomes[name] = outcome
        if mode.confirming:
            return [self._tools.added_to(outcome) for outcome in outcomes.values()]
        case = Case(task.id, task.arch, task.flavor, loaded.family.points[task.label], self._scratch)
        has_changed = any(each.artifact and task.pinned for each in outcomes.values())
        if versions := self._versions.news(loaded.family.emit, case, has_changed):
            return [replace(outcome, tools=versions) for outcome in outcomes.values()]
        return list(outcomes.values())

    def _launches(self, loaded: Loaded, task: Task) -> list[Outcome]:
        from harness.emit.worker import launches

        self._clear_log()
        try:
            with engines.fresh_case(self._project, loaded, task, self._scratch) as case:
                return list(launches.outcomes(loaded, case, self._project.max_output, self._paths))
        except BaseException as error:
            failure = self._failure(error)
            return [Outcome(ids.output_id(task.id, name), failure) for name in loaded.kinds]

    def _clear_log(self) -> None:
        with suppress(OSError):  # An emitter may have closed it.
            if os.lseek(2, 0, os.SEEK_END):
                os.truncate(self._log, 0)

    def _emit(self, loaded: Loaded, engine: Emitter | Command, task: Task, mode: Mode) -> Given:
        self._clear_log()
        try:
            with (
                engines.fresh_case(self._project, loaded, task, self._scratch) as case,
                self._tools.recording(engine, case) if mode.confirming else nullcontext(),
                loaded.reads.guarding(),
            ):
                return engines.emit(loaded, engine, case, self._project.max_output, self._log)
        except Refused as refusal:
            return Refusal(str(refusal))
        except BaseException as error:
            failure = self._failure(error)
        if WATCH.steps_aside(failure.message + failure.detail):
            return self._emit(loaded, engine, task, mode)
        return failure

    def _outcome(self, loaded: Loaded, task: Task, mode: Mode, name: str, given: Given) -> Outcome:
        output, kind, pinned = ids.output_id(task.id, name), loaded.kinds[name], task.pinned.get(name)
        if not isinstance(given, dict):
            return Outcome(output, given)
        pinned = pinned if isinstance(pinned, Digests) else None
        emitted = given.get(name)
        if emitted is None:
            from harness.llvm import machine

            assembly = self._compile(decoded(given[loaded.family.compiled_from[name]]), task)
            machine.check_kind(assembly, kind)
            emitted = encoded(assembly)
        data = engines.scrub(loaded, emitted)
        raw = sha256(data)
        if pinned and pinned.raw == raw and (not mode.afresh or task.family in mode.never_afresh):
            return Outcome(output, pinned)
        with nullcontext() if kind.built_in else loaded.reads.watching():
            canonical = encoded(engines.checked_canonical(decoded(data), kind, loaded.family.triple))
        digests = Digests(raw, sha256(canonical))
        passes = pinned and pinned.canonical == digests.canonical and not loaded.description.exact
        if digests == pinned or (passes and mode.keep is Keep.FAILING):
            return Outcome(output, digests)
        unscrubbed, own = emitted if emitted != data else None, None if kind.built_in else canonical
        with WATCH.paused():  # Following the write would cost more than making it.
            return Outcome(output, digests, Artifact.write(next(self._paths), data, unscrubbed, own))

    def _broken_invariants(self, loaded: Loaded, task: Task, name: str, given: Given) -> Iterator[Violation]:
        if not (loaded.invariants and isinstance(given, dict)):
            return
        from harness.llvm.subject import Subject, violations

        text = decoded(given[name])
        with engines.fresh_case(self._project, loaded, task, self._scratch) as case:
            subject = Subject(case, name, loaded.kinds[name].name, text, partial(self._compile, text, task))
            for invariant in loaded.invariants:
                with loaded.reads.watching():
                    messages = violations(invariant, subject)
                yield from (Violation("invariant", name_of(invariant), each) for each in messages)

    @cached_property
    def _tools(self) -> ToolLog:
        return ToolLog(self._project, self._launcher)

    @cached_property
    def _compilers(self) -> "Compilers":
        """Its processes end with this one's group."""
        from harness.llvm.toolchains.compilers import Compilers

        return Compilers(self._project.llvm)

    def _compile(self, text: str, task: Task) -> str:
        from harness.llvm.toolchains.llvm_answers import Rejected, Unavailable

        with WATCH.paused():  # The toolchain's identity stands for all that compiling uses.
            result = self._compilers.translate(text, task.arch, task.flavor)
            WATCH.record(f"toolchain {task.flavor}", self._compilers.identity(task.flavor))
        if isinstance(result, Unavailable):
            WATCH.record(f"toolchain {task.flavor}", UNSTEADY)  # An invariant may swallow the error.
            raise GoldenError(f"the family needs machine code, but {result.reason}")
        if isinstance(result, Rejected):
            raise GoldenError(f"the LLVM of flavor {task.flavor} rejects the IR: {result.message}")
        return result.text

    def _failure(self, error: BaseException) -> Failure:
        printed = tail(self._log)
        if isinstance(error, GoldenError):
            message, _, rest = str(error).partition("\n")
            return Failure(message, f"{rest}\n{printed}".strip("\n"))
        summary = f"{type(error).__name__}: {error}".partition("\n")[0][:300].removesuffix(": ")
        return Failure(summary, printed + users_traceback(error)[-LOG_TAIL:])


def _given(loaded: Loaded, task: Task, mode: Mode) -> dict[str, bytes]:
    """The case's outputs among `mode.texts`."""
    texts = {name: mode.texts.get(ids.output_id(task.id, name)) for name in loaded.kinds if mode.texts}
    return {name: encoded(text.emitted()) for name, text in texts.items() if text}
