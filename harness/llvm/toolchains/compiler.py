"""Verifies and compiles IR with one toolchain, in processes that may abort without harm."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

from harness.errors import BadArtifact
from harness.llvm import archs, targets
from harness.llvm.targets.target import Destination, Target
from harness.llvm.toolchains import diagnostics, intrinsics, layouts, units
from harness.llvm.toolchains.cache import Cache, Cacheable
from harness.llvm.toolchains.finding import Toolchain
from harness.llvm.toolchains.llvm_answers import Accepted, Assembly, LlvmAnswer, Rejected, Unavailable
from harness.llvm.toolchains.pipeline import Pipeline
from harness.llvm.toolchains.process import CannotStart, Process
from harness.llvm.toolchains.units import Unit
from harness.outcomes import sha256
from harness.subprocesses import ending

__all__ = ["Accepted", "Assembly", "Compiler", "Rejected", "Unavailable"]

PIPELINE = 2
"""Raise it whenever the same toolchain would give any module another answer."""

TIMEOUT = 120.0
_USUAL = Pipeline()
_MODULES_PER_PROCESS = 1000  # llvmlite does not free all that a compile allocates.

_GIVE_TRIPLE = "Have the emitter write a `target triple`, and bless that."
_NO_TARGET = f"the module has no triple, and its arch is no GPU's. {_GIVE_TRIPLE}"
_NO_ARCH = 'the case has no arch. Have the emitter set "target-cpu" on a function, and bless that.'


CompilerAction = Literal["verify", "compile", "compile unverified", "assemble", "print"]


class _Job(NamedTuple):
    """One module of an output, with what LLVM is asked to compile it for."""

    written: Unit
    module: Unit  # With a triple that this LLVM knows, if its target has one.
    arch: str  # Empty if there is none.
    target: Target


class Compiler:
    """Any number of threads may call it. Each concurrent caller gets its own process, started on demand."""

    def __init__(
        self,
        toolchain: Toolchain,
        cache: Path | None,
        pipeline: Pipeline = _USUAL,
        *,
        timeout: float = TIMEOUT,
    ) -> None:
        self.toolchain, self._pipeline = toolchain, pipeline
        self.compiled = 0  # Modules that LLVM was asked to compile, so not those found in the cache.
        self._cache, self._timeout = Cache(cache), timeout
        self._prints: dict[tuple[Unit, str], LlvmAnswer] = {}
        self._lock = threading.Lock()
        self._idle: list[Process] = []
        self._busy: set[Process] = set()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends every process. A call that is under way, or comes later, gives `Unavailable`."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()
            for process in self._busy:
                process.kill()

    def verify(self, text: str, arch: str, keep: bool = True) -> Accepted | Rejected | Unavailable:
        results = [self._judged(job, self._verified(job, keep)) for job in self._jobs(text, arch)]
        return _failure(results) or Accepted()

    def compile(self, text: str, arch: str) -> Assembly | Rejected | Unavailable:
        results: list[LlvmAnswer] = []
        for job in self._jobs(text, arch):
            result = self._judged(job, self._compiled(job, quick=True))
            if isinstance(result, Assembly):
                result = Assembly(job.target.restore(result.text, job.written.text))
            results.append(result)
        return _joined(results)

    def translate(self, text: str, arch: str) -> Assembly | Rejected | Unavailable:
        """Returns LLVM's answer without our own checks, so that pinned assembly never depends on them."""
        return _joined([self._excused(job, self._compiled(job)) for job in self._jobs(text, arch)])

    def assemble(self, text: str, arch: str) -> Accepted | Rejected | Unavailable:
        """For what compiles. Only for an object file does LLVM read AMDGPU's inline assembly."""
        jobs = (job for job in self._jobs(text, arch) if job.module.triple.startswith("amd"))
        results = [self._generated(units.without_paths(j.module), j.arch, "assemble", False) for j in jobs]
        return _failure(results) or Accepted()

    def _jobs(self, text: str, arch: str) -> Iterator[_Job]:
        modules = units.split(text)
        archs_of = dict.fromkeys((module.triple for module in modules), arch)
        if len(archs_of) > 1 and arch != "-":
            # Host code beside device code: the arch is only for the targets that have it.
            others = [triple for triple in archs_of if not triple or self._lacking(triple, arch)]
            if len(others) < len(archs_of):
                archs_of |= dict.fromkeys(others, "-")
        for module in modules:
            own = module.cpu if archs_of[module.triple] == "-" else arch
            target = targets.of_module(module.triple, own)
            destination = target.complete(Destination(module.triple, own), module.text, self.toolchain.major)
            yield _Job(
                module,
                units.retargeted(module, destination.triple, destination.appendix),
                destination.arch,
                target,
            )

    def _verified(self, job: _Job, keep: bool = True) -> LlvmAnswer:
        # A module without a triple is verified as it is: a target's own rules may not hold for it yet.
        module = job.module if job.written.triple else job.written
        answer = self._answer if keep else self._ask
        result = answer(module, job.arch, "verify", quick=True).result
        if isinstance(result, Rejected) and self.toolchain.driver != "llvmlite":
            # If libLLVM failed, the programs decide.
            result = answer(module, job.arch, "verify").result
        return result

    def _compiled(self, job: _Job, quick: bool = False) -> LlvmAnswer:
        """A `quick` compile may reuse LLVM's state, and call libLLVM in place of its programs."""
        if not job.module.triple:
            return Unavailable(_NO_TARGET)
        if job.target.needs_arch and not job.arch:
            return Unavailable(_NO_ARCH)
        task: CompilerAction = "compile"
        if not job.written.triple:
            # tinygrad's allocas, for one, are valid on AMDGPU only once the optimizer has removed them.
            if not isinstance(verified := self._verified(job), Accepted):
                return verified
            task = "compile unverified"
        if missing := [path for path in self._pipeline.link if not path.is_file()]:
            return Unavailable(f"the library {missing[0]} is not a file. Fix `link` in golden.toml.")
        result = self._generated(units.without_paths(job.module), job.arch, task, quick)
        if isinstance(result, Rejected) and "llvm.dbg.cu" in result.message:
            # Other metadata reaches debug nodes, so stripping left some of them behind.
            result = self._generated(units.without_paths(job.module, strip=False), job.arch, task, quick)
        if isinstance(result, Rejected) and not (
            job.written.triple or job.target.signs.search(job.module.text)
        ):
            reason = result.message.partition("\n")[0]
            return Unavailable(
                f"the module has no triple, and does not compile for {job.arch} ({reason}). {_GIVE_TRIPLE}"
            )
        return result

    def _generated(self, module: Unit, arch: str, task: CompilerAction, quick: bool) -> LlvmAnswer:
        pipeline = self._pipeline
        module = replace(module, text=pipeline.contracted(module.text))
        result = self._answer(module, arch, task, pipeline, quick).result
        if quick and isinstance(result, Rejected) and self.toolchain.driver != "llvmlite":
            # If libLLVM failed, the programs decide.
            result = self._answer(module, arch, task, pipeline).result
        if isinstance(result, Rejected) and pipeline.link:
            alone = self._answer(module, arch, task, replace(pipeline, link=())).result
            if not isinstance(alone, Rejected):
                return Unavailable(
                    f"the module compiles, but not with its libraries ({result.message.splitlines()[0]}). "
                    f"Give `link` bitcode that {self.toolchain.description} can read."
                )
        return result

    def _judged(self, job: _Job, result: LlvmAnswer) -> LlvmAnswer:
        """Rejects a module that LLVM accepts but that cannot work."""
        if wrong := targets.wrong_triple(job.written.triple, job.arch, job.written.text):
            return Rejected(wrong)
        if isinstance(result, Accepted | Assembly):
            result = self._wrong_layout(job) or self._unknown_intrinsic(job) or result
        return self._excused(job, result)

    def _excused(self, job: _Job, result: LlvmAnswer) -> LlvmAnswer:
        """Treats a rejection as no answer if the triple had to be respelt: the IR is for a newer LLVM."""
        if isinstance(result, Rejected) and job.written.triple not in ("", job.module.triple):
            return Unavailable(
                f"{self.toolchain.description} cannot read this IR, which a newer LLVM wrote for "
                f"{job.written.triple}. It needs LLVM 23 or later, by its flavor or by `toolchain`."
            )
        return result

    def _wrong_layout(self, job: _Job) -> Rejected | Unavailable | None:
        module = job.module
        if not (
            module.layout and module.triple and (job.written.triple or job.target.signs.search(module.text))
        ):
            return None
        printed = self._printed(_empty(module.triple), job.arch)
        if not isinstance(printed, Assembly):
            return printed if isinstance(printed, Unavailable) else None
        own = layouts.of_printed(printed.text)
        if fault := layouts.contradiction(module.layout, own, module.text, job.target.short_pointer_spaces):
            return Rejected(
                f"the datalayout contradicts the target {module.triple}: {fault}.\n"
                f'Leave the line out, or write: target datalayout = "{own}"'
            )
        return None

    def _unknown_intrinsic(self, job: _Job) -> Rejected | Unavailable | None:
        with suppress(BadArtifact):  # The gate reports such a text as an error already.
            if not (declared := intrinsics.declarations(job.written.text)):
                return None
            printed = self._printed(units.split(declared)[0], "")
            if not isinstance(printed, Assembly):
                return printed if isinstance(printed, Unavailable) else None
            if names := intrinsics.unknown(printed.text, job.written.text):
                return Rejected(f"unknown intrinsic {', '.join(names)}: a call of it can never link")
        return None

    def _printed(self, module: Unit, arch: str) -> LlvmAnswer:
        """Most modules of a project ask the same here, so answers are also kept in memory."""
        if known := self._prints.get((module, arch)):
            return known
        answer = self._answer(module, arch, "print", quick=True)
        if answer.lasting:
            self._prints[module, arch] = answer.result
        return answer.result

    def _answer(
        self, module: Unit, arch: str, task: CompilerAction, pipeline: Pipeline = _USUAL, quick: bool = False
    ) -> Cacheable:
        how = f"{PIPELINE} {self.toolchain.identity} {pipeline.identity} {quick} {task} {arch!a}"
        key = sha256(f"{how}\n{module.text}".encode())
        return self._cache.answer(key, lambda: self._ask(module, arch, task, pipeline, quick))

    def _lacking(self, triple: str, arch: str) -> Cacheable | None:
        """Says what the toolchain lacks. It compiles an empty module, so no fault can be the input's."""
        answer = self._answer(_empty(triple), arch, "verify")
        return answer if isinstance(answer.result, Unavailable) else None

    def _ask(
        self, module: Unit, arch: str, task: CompilerAction, pipeline: Pipeline = _USUAL, quick: bool = False
    ) -> Cacheable:
        if "\0" in module.text:  # llvmlite would stop reading there, and accept the rest unseen.
            return Cacheable(Rejected("the module holds NUL bytes, so it is not IR as text"))
        cpu, features = archs.split(arch) if module.triple else ("", ())
        name = self.toolchain.description
        request = {**vars(module), "cpu": cpu, "features": features, "task": task, "quick": quick}
        request |= {"level": pipeline.opt_level, "link": list(map(str, pipeline.link))}
        try:
            with self._process(task.startswith("compile")) as process:
                status, text, log = process.ask(request, self._timeout)
                if (unknown := diagnostics.lacking(log, module.triple, features)) and quick:
                    # LLVM warns only once for each target machine, and target machines are reused.
                    process.kill()
        except CannotStart as error:
            return _passing(f"{name} did not start: {error}. Check it with `golden toolchains`.")

        if unknown:
            return Cacheable(Unavailable(f"{name} does not know {unknown}. Use a flavor whose LLVM does."))
        if status is None:
            return _passing(f"{name} did not finish in {self._timeout:g} s. Try a smaller module.")
        if status == 0:
            return Cacheable(Accepted() if task == "verify" else Assembly(text))
        if diagnostics.is_python_error(log):
            fault = log.strip().rpartition("\n")[2]
            return _passing(f"{name} could not be driven: {fault}. Use llvmlite 0.47 or later, or a folder.")
        if diagnostics.is_interruption(status, log):
            return _passing(f"{name} {ending(status)}. See that memory is not short, and run again.")
        # The parser may stop before LLVM has looked at the arch.
        is_trial = task == "verify" and module == _empty(module.triple)
        lacking = self._lacking(module.triple, arch) if module.triple and not is_trial else None
        return lacking or Cacheable(Rejected(diagnostics.message(status, log)))

    @contextmanager
    def _process(self, compiling: bool) -> Iterator[Process]:
        with self._lock:
            if self._closed:
                raise CannotStart("the compiler is closed")
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().close()
            process = self._idle.pop() if self._idle else Process(self.toolchain.server)
            self._busy.add(process)
            self.compiled += compiling
        reusable = False
        try:
            if not process.answered:
                version = process.greeting().get("version", self.toolchain.version)
                if version != self.toolchain.version:
                    raise CannotStart(f"its interpreter now has LLVM {version}")
            yield process
            reusable = process.answered < _MODULES_PER_PROCESS
        finally:
            with self._lock:
                self._busy.remove(process)
                if reusable and not self._closed:
                    self._idle.append(process)
                else:
                    process.close()


def _empty(triple: str) -> Unit:
    return units.split(f'target triple = "{triple}"\n')[0]


def _passing(reason: str) -> Cacheable:
    return Cacheable(Unavailable(reason), lasting=False)


def _joined(results: list[LlvmAnswer]) -> Assembly | Rejected | Unavailable:
    return _failure(results) or Assembly("".join(r.text for r in results if isinstance(r, Assembly)))


def _failure(results: list[LlvmAnswer]) -> Rejected | Unavailable | None:
    """Returns the failure to report. A rejection comes first, since other modules cannot undo it."""
    for number, result in enumerate(results, 1):
        if isinstance(result, Rejected):
            which = f"module {number} of {len(results)}: " if len(results) > 1 else ""
            return Rejected(which + result.message)
    return next((result for result in results if isinstance(result, Unavailable)), None)
