"""A project's flavors, each with its own LLVM, found and started only when it is first needed."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from functools import wraps
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from harness.llvm.flavors import wanted_major
from harness.llvm.toolchains.cache import Cache
from harness.llvm.toolchains.finding import Toolchain, find, with_assembler
from harness.llvm.toolchains.llvm_answers import Accepted, Assembly, Rejected, Unavailable
from harness.llvm.toolchains.pipeline import Pipeline
from harness.llvm.toolchains.settings import ToolchainSettings
from harness.outcomes import sha256

if TYPE_CHECKING:
    from harness.llvm.toolchains.compiler import Compiler

_T = TypeVar("_T")
_R = TypeVar("_R")
_Method = TypeVar("_Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Delegated(ToolchainSettings):
    """Settings under which other machines answer. `ask` takes a method of `Compilers` and its arguments."""

    ask: Callable[..., Any] = field(kw_only=True)
    emulate: Callable[..., Any] = field(kw_only=True)  # It takes one of `lanes.questions` and its arguments.
    width: int = field(kw_only=True)  # How many questions they take at once.

    def __reduce__(self) -> tuple[Any, ...]:
        """An emitter's process compiles where it is."""
        return ToolchainSettings, tuple(getattr(self, each.name) for each in fields(ToolchainSettings))


def _delegable(method: _Method) -> _Method:
    @wraps(method)
    def call(self: "Compilers", *arguments: str) -> Any:
        if isinstance(self._settings, Delegated):
            return self._settings.ask(method.__name__, *arguments)
        return method(self, *arguments)

    return cast(_Method, call)


class Compilers:
    def __init__(self, settings: ToolchainSettings) -> None:
        self._settings = settings
        self._found: dict[str, Toolchain | Unavailable] = {}
        self._started: dict[str, Compiler] = {}
        self._assemblers: dict[str, Compiler | Unavailable] = {}
        self._reports = Cache(settings.cache)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for compiler in (*self._started.values(), *self._assemblers.values()):
                if not isinstance(compiler, Unavailable):
                    compiler.close()

    @property
    def compiled(self) -> int:
        """Modules that no cache could answer for."""
        return sum(each.compiled for each in self._started.values())

    @_delegable
    def toolchain(self, flavor: str) -> Toolchain | Unavailable:
        return self._toolchain(flavor)

    def identity(self, flavor: str) -> str:
        found = self.toolchain(flavor)
        if isinstance(found, Unavailable):
            return "unavailable"
        return sha256(f"{found.identity} {self._pipeline(flavor).identity}".encode())

    def description(self, flavor: str) -> str:
        """The toolchain and the pipeline, in words. Empty if there is no toolchain."""
        found = self.toolchain(flavor)
        return "" if isinstance(found, Unavailable) else f"{found.description} at {self._pipeline(flavor)}"

    @_delegable
    def verify(self, text: str, arch: str, flavor: str) -> Accepted | Rejected | Unavailable:
        compiler = self._compiler(flavor)
        return compiler if isinstance(compiler, Unavailable) else compiler.verify(text, arch)

    @_delegable
    def verify_once(self, text: str, arch: str, flavor: str) -> Accepted | Rejected | Unavailable:
        """For one of very many modules. A library answers faster than a cache file is written."""
        compiler = self._compiler(flavor)
        if isinstance(compiler, Unavailable):
            return compiler
        return compiler.verify(text, arch, keep=not compiler.toolchain.has_library)

    @_delegable
    def compile(self, text: str, arch: str, flavor: str) -> Assembly | Rejected | Unavailable:
        compiler = self._compiler(flavor)
        return compiler if isinstance(compiler, Unavailable) else compiler.compile(text, arch)

    @_delegable
    def assemble(self, text: str, arch: str, flavor: str) -> Accepted | Rejected | Unavailable:
        from harness.llvm.toolchains.compiler import Compiler

        if isinstance(found := self._toolchain(flavor), Unavailable):
            return found
        with self._lock:
            if flavor not in self._assemblers:
                settings = self._settings
                found = with_assembler(found, settings.root, settings.installed)
                self._assemblers[flavor] = (
                    Compiler(found, settings.cache, self._pipeline(flavor))
                    if isinstance(found, Toolchain)
                    else found
                )
            assembler = self._assemblers[flavor]
        return assembler if isinstance(assembler, Unavailable) else assembler.assemble(text, arch)

    def translate(self, text: str, arch: str, flavor: str) -> Assembly | Rejected | Unavailable:
        compiler = self._compiler(flavor)
        return compiler if isinstance(compiler, Unavailable) else compiler.translate(text, arch)

    def measured(self, assembly: str) -> str:
        """`assembly` with the figures that only its vendor's assembler knows, for `machine.measure`."""
        from harness.kinds import ptx
        from harness.llvm.toolchains.measuring import with_report

        return with_report(assembly, self._reports) if ptx.KIND.recognizes(assembly) else assembly

    def map(self, work: Callable[[_T], _R], each: Iterable[_T], jobs: int) -> Iterator[_R]:
        """Threads suffice, since each waits on a process. Leaving the `with` ends the work under way."""
        threads = ThreadPoolExecutor(self._settings.width if isinstance(self._settings, Delegated) else jobs)
        try:
            yield from threads.map(work, each)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _pipeline(self, flavor: str) -> Pipeline:
        return self._settings.pipelines.get(flavor, Pipeline())

    def _compiler(self, flavor: str) -> "Compiler | Unavailable":
        # Imported here, since a cached check asks only for a toolchain's identity.
        from harness.llvm.toolchains.compiler import Compiler

        if isinstance(found := self._toolchain(flavor), Unavailable):
            return found
        with self._lock:
            if flavor not in self._started:
                self._started[flavor] = Compiler(found, self._settings.cache, self._pipeline(flavor))
            return self._started[flavor]

    def _toolchain(self, flavor: str) -> Toolchain | Unavailable:
        with self._lock:
            if flavor not in self._found:
                settings = self._settings
                default = None if wanted_major(flavor) else settings.toolchains.get("-")
                self._found[flavor] = find(
                    flavor,
                    settings.toolchains.get(flavor, default),
                    settings.root,
                    flavor_python=settings.pythons.get(flavor, settings.harness_python),
                    harness_python=settings.harness_python,
                    installed=settings.installed,
                )
            return self._found[flavor]
