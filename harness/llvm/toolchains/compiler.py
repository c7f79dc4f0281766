"""Verifies and compiles IR with one toolchain, in processes that may abort without harm."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from harness.llvm import archs
from harness.llvm.toolchains import diagnostics, units
from harness.llvm.toolchains.cache import Cache, Cacheable
from harness.llvm.toolchains.finding import Toolchain
from harness.llvm.toolchains.process import CannotStart, Process
from harness.llvm.toolchains.results import Accepted, Assembly, Rejected, Result, Unavailable
from harness.llvm.toolchains.units import Unit
from harness.outcomes import sha256
from harness.subprocesses import ending

__all__ = ["Accepted", "Assembly", "Compiler", "Rejected", "Unavailable"]

PIPELINE = 1
"""Raise it whenever the same toolchain would give any module another answer."""

TIMEOUT = 120.0
_MODULES_PER_PROCESS = 1000  # llvmlite does not free all that a compile allocates.


class Compiler:
    """Any number of threads may call it. Each concurrent caller gets its own process, started on demand."""

    def __init__(self, toolchain: Toolchain, cache: Path | None, *, timeout: float = TIMEOUT) -> None:
        self.toolchain = toolchain
        self.compiled = 0  # Modules that LLVM was asked to compile, so not those found in the cache.
        self._cache, self._timeout = Cache(cache), timeout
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
        return _failure(self._results(units.split(text), arch, compiling=False, keep=keep)) or Accepted()

    def compile(self, text: str, arch: str) -> Assembly | Rejected | Unavailable:
        results = self._results(list(map(units.without_paths, units.split(text))), arch, compiling=True)
        return _failure(results) or Assembly("".join(r.text for r in results if isinstance(r, Assembly)))

    def _results(self, modules: list[Unit], arch: str, compiling: bool, keep: bool = True) -> list[Result]:
        archs_of = dict.fromkeys((module.triple for module in modules), arch)
        if len(archs_of) > 1 and arch != "-":
            # Host code beside device code: the arch is only for the targets that have it.
            others = [triple for triple in archs_of if not triple or self._lacking(triple, arch)]
            if len(others) < len(archs_of):
                archs_of |= dict.fromkeys(others, "-")
        answer = self._answer if keep else self._ask
        return [answer(module, archs_of[module.triple], compiling).result for module in modules]

    def _answer(self, module: Unit, arch: str, compiling: bool) -> Cacheable:
        key = sha256(f"{PIPELINE} {self.toolchain.identity} {compiling} {arch!a}\n{module.text}".encode())
        return self._cache.answer(key, lambda: self._ask(module, arch, compiling))

    def _lacking(self, triple: str, arch: str) -> Cacheable | None:
        """Tries the target on an empty module, where no fault can be the module's."""
        answer = self._answer(_empty(triple), arch, compiling=False)
        return answer if isinstance(answer.result, Unavailable) else None

    def _ask(self, module: Unit, arch: str, compiling: bool) -> Cacheable:
        if "\0" in module.text:  # llvmlite would stop reading there, and accept the rest unseen.
            return Cacheable(Rejected("the module holds NUL bytes, so it is not IR as text"))
        if arch == "-":
            arch = module.cpu
        cpu, features = archs.split(arch) if module.triple else ("", ())
        if compiling and not module.triple:
            return Cacheable(Unavailable("the module names no target. Give it a `target triple`."))
        if compiling and not cpu and module.triple.startswith("amdg"):
            return Cacheable(Unavailable('the module has no arch. Give the case one, or set "target-cpu".'))

        name = self.toolchain.description
        request = {**vars(module), "cpu": cpu, "features": features, "compile": compiling}
        try:
            with self._process(compiling) as process:
                status, text, log = process.ask(request, self._timeout)
        except CannotStart as error:
            return _passing(f"{name} did not start: {error}. Check it with `golden toolchains`.")

        if unknown := diagnostics.lacking(log, module.triple, features):
            return Cacheable(Unavailable(f"{name} does not know {unknown}. Use a flavor whose LLVM does."))
        if status is None:
            return _passing(f"{name} did not finish in {self._timeout:g} s. Try a smaller module.")
        if status == 0:
            return Cacheable(Assembly(text) if compiling else Accepted())
        if diagnostics.is_python_error(log):
            fault = log.strip().rpartition("\n")[2]
            return _passing(f"{name} could not be driven: {fault}. Use llvmlite 0.47 or later, or a folder.")
        if diagnostics.is_interruption(status, log):
            return _passing(f"{name} {ending(status)}. See that memory is not short, and run again.")
        # The parser may stop before LLVM has looked at the arch.
        is_trial = not compiling and module == _empty(module.triple)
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


def _failure(results: list[Result]) -> Rejected | Unavailable | None:
    """A rejection comes first: it stands whatever the other modules would have given."""
    for number, result in enumerate(results, 1):
        if isinstance(result, Rejected):
            which = f"module {number} of {len(results)}: " if len(results) > 1 else ""
            return Rejected(which + result.message)
    return next((result for result in results if isinstance(result, Unavailable)), None)
