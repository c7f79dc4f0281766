"""A project's flavors, each with its own LLVM, found and started only when it is first needed."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from functools import wraps
from typing import Any, Self, TypeVar, cast

from harness.llvm.toolchains.compiler import Compiler
from harness.llvm.toolchains.finding import Toolchain, find, wanted_major
from harness.llvm.toolchains.results import Accepted, Assembly, Rejected, Unavailable
from harness.llvm.toolchains.settings import ToolchainSettings

_T = TypeVar("_T")
_R = TypeVar("_R")
_Method = TypeVar("_Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Delegated(ToolchainSettings):
    """Settings under which other machines answer. `ask` takes a method of `Compilers` and its arguments."""

    ask: Callable[..., Any] = field(kw_only=True)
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
        self._found: dict[str, Compiler | Unavailable] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for compiler in self._found.values():
                if isinstance(compiler, Compiler):
                    compiler.close()

    @property
    def compiled(self) -> int:
        """Modules that no cache could answer for."""
        return sum(each.compiled for each in self._found.values() if isinstance(each, Compiler))

    @_delegable
    def toolchain(self, flavor: str) -> Toolchain | Unavailable:
        compiler = self._compiler(flavor)
        return compiler.toolchain if isinstance(compiler, Compiler) else compiler

    def identity(self, flavor: str) -> str:
        found = self.toolchain(flavor)
        return found.identity if isinstance(found, Toolchain) else "unavailable"

    @_delegable
    def verify(self, text: str, arch: str, flavor: str) -> Accepted | Rejected | Unavailable:
        compiler = self._compiler(flavor)
        return compiler.verify(text, arch) if isinstance(compiler, Compiler) else compiler

    @_delegable
    def verify_once(self, text: str, arch: str, flavor: str) -> Accepted | Rejected | Unavailable:
        """For one of very many modules. llvmlite answers about as fast as a cache file is written."""
        compiler = self._compiler(flavor)
        if isinstance(compiler, Unavailable):
            return compiler
        return compiler.verify(text, arch, keep=compiler.toolchain.driver != "llvmlite")

    @_delegable
    def compile(self, text: str, arch: str, flavor: str) -> Assembly | Rejected | Unavailable:
        compiler = self._compiler(flavor)
        return compiler.compile(text, arch) if isinstance(compiler, Compiler) else compiler

    def map(self, work: Callable[[_T], _R], each: Iterable[_T], jobs: int) -> Iterator[_R]:
        """Threads suffice, since each waits on a process. Leaving the `with` ends the work under way."""
        threads = ThreadPoolExecutor(self._settings.width if isinstance(self._settings, Delegated) else jobs)
        try:
            yield from threads.map(work, each)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _compiler(self, flavor: str) -> Compiler | Unavailable:
        with self._lock:
            if flavor not in self._found:
                settings = self._settings
                default = None if wanted_major(flavor) else settings.toolchains.get("-")
                found = find(
                    flavor,
                    settings.toolchains.get(flavor, default),
                    settings.root,
                    flavor_python=settings.pythons.get(flavor, settings.harness_python),
                    harness_python=settings.harness_python,
                    installed=settings.installed,
                )
                self._found[flavor] = (
                    Compiler(found, settings.cache) if isinstance(found, Toolchain) else found
                )
            return self._found[flavor]
