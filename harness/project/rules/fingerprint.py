"""A digest of all that a user's function depends on.

It follows references from the function: its code, defaults, closure and globals, and in turn the project's
functions, classes and objects among those, and the files that they read. Python, the harness and installed
packages count by name only.
"""

import ast
import hashlib
import importlib
import importlib.util
import json
import os
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from harness.errors import GoldenError
from harness.functions import name_of
from harness.project.rules import holders
from harness.project.rules.data_files import data_files
from harness.project.rules.places import LocalPaths, Owner, file_of, file_of_class, owner_of
from harness.project.rules.source import (
    DottedName,
    FunctionSource,
    SourceFile,
    compiled_function,
    global_names,
)
from harness.project.rules.state import class_state, object_state, written_names

_SCALARS = (bool, int, float, complex, type(None))
_COLLECTIONS = (dict, MappingProxyType, list, tuple, deque, set, frozenset)
_REACH_ANY_GLOBAL = {"globals", "eval", "exec"}
_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # From Python 3.15.


@dataclass(frozen=True)
class RuleInputs:
    """The files and variables that fingerprints cover, so that the functions may read them when called."""

    files: frozenset[Path]
    variables: frozenset[str]
    held: tuple[holders.Holder, ...] = ()  # What an emitter must leave as it is.


class Fingerprints:
    """Families share functions and files, so each is read once."""

    def __init__(
        self,
        root: Path,
        unwatched: Callable[[], AbstractContextManager[None]],
        environments: Iterable[Mapping[str, str]] = (),
    ) -> None:
        """`environments` are the variables that golden.toml sets, for each flavor."""
        self._root, self._unwatched, self._environments = root, unwatched, list(environments)
        self._files: dict[str, SourceFile | None] = {}
        # By id. Holding the function keeps its id from being reused.
        self._known: dict[int, tuple[object, str, _Walk]] = {}

    def of(self, function: Callable[..., Any]) -> str:
        if id(function) not in self._known:
            walk = _Walk(self, _home_file(function))
            walk.name = f"a value of {name_of(function)}"
            try:
                digest = walk.digest(function)
            except RecursionError:
                raise GoldenError(
                    f"{name_of(function)} uses a value that is nested too deeply to pin. "
                    "Build that value inside the function."
                ) from None
            self._known[id(function)] = function, f"{name_of(function)} {digest[:16]}", walk
        return self._known[id(function)][1]

    def inputs(self, functions: Iterable[Callable[..., Any]]) -> RuleInputs:
        """Ask for their fingerprints first."""
        walks = [self._known[id(each)][2] for each in functions]
        with self._unwatched():
            files = frozenset((self._root / name).resolve() for walk in walks for name in walk.files)
        return RuleInputs(files, frozenset(name for walk in walks for name, _ in walk.variables))

    def held(self, functions: Iterable[Callable[..., Any]]) -> tuple[holders.Holder, ...]:
        walks = (self._known[id(each)][2] for each in functions)
        return tuple(
            each for found in {k: v for w in walks for k, v in w.held.items()}.values() for each in found
        )

    def file(self, path: str) -> SourceFile | None:
        if path not in self._files:
            self._files[path] = None
            with self._unwatched(), suppress(OSError, SyntaxError, ValueError):
                self._files[path] = SourceFile(Path(path).read_bytes())
        return self._files[path]

    def data_files(self, sources: set[str], names: set[str]) -> dict[str, str]:
        return data_files(self._root, sources, names, self._unwatched)

    def variables(self, names: set[str]) -> list[tuple[str, str]]:
        """The values that golden.toml gives to any of these names, under any flavor."""
        return sorted({(name, each[name]) for each in self._environments for name in names & each.keys()})

    @cached_property
    def paths(self) -> LocalPaths:
        with self._unwatched():
            return LocalPaths(self._root)


class _Walk:
    """Spells a value as plain data. Functions, classes and objects are numbered, and spelled once each."""

    def __init__(self, shared: Fingerprints, home: str | None, is_sort_key: bool = False) -> None:
        self._shared, self._home, self._is_sort_key = shared, home, is_sort_key
        self._inside: set[int] = set()  # The collections that are being spelled, since one may hold itself.
        self._numbers: dict[int | str, int] = {}
        self._queue: list[object] = []
        self._literals: set[str] = set()
        self._sources: set[str] = set()  # The files of the functions that were spelled.
        self._strings: set[str] = set()  # Any may name a file or a variable.
        self._reads_files = False
        self.files: dict[str, str] = {}
        self.variables: list[tuple[str, str]] = []
        self.held: dict[object, list[holders.Holder]] = {}  # By the id of a value, or of a variable's scope.
        self.name = ""  # Of the variable that led to what is being spelled.
        self._names: dict[
            int, str
        ] = {}  # The same, by the id of each value that a variable holds or that waits.

    def digest(self, value: object) -> str:
        spelled = [self._value(value)]
        spelled += (self._definition(each) for each in self._queue)  # The queue grows meanwhile.
        if self._reads_files:
            self.files = self._shared.data_files(self._sources, self._strings)
        self.variables = self._shared.variables(self._strings)
        for name, _ in self.variables:
            self._hold_global(os.environ, name)
        spelled += filter(None, (self.files, self.variables))
        return hashlib.sha256(json.dumps(spelled).encode()).hexdigest()

    def _is_read(self, file: str | None) -> bool:
        return owner_of(file) is Owner.PROJECT or (file == self._home and owner_of(file) is Owner.PACKAGE)

    def _value(self, value: object) -> object:
        kind = type(value)
        if kind in _SCALARS:
            return [hex(value) if type(value) is int else repr(value)]
        if type(value) is str:  # A path that the source spells out is the same on every machine.
            self._strings.add(value)
            return value if value in self._literals else self._shared.paths.named(value)
        if type(value) is bytes:
            return ["bytes", self._value(os.fsdecode(value))]
        if kind in _COLLECTIONS:
            return _harness_table(value) or self._collection(value)
        # A library is the same module whether it is loaded, or only has a stand-in.
        is_library = isinstance(value, ModuleType) and not self._is_read(file_of(value))
        if (key := vars(value)["__name__"] if is_library else id(value)) not in self._numbers:
            self._numbers[key] = len(self._queue)
            self._queue.append(value)
            self._names.setdefault(id(value), self.name)
        return self._numbers[key]

    def _eager(self, value: Any) -> object:
        """What a name would hold if its `lazy import` were a plain one."""
        if type(value) is not _LAZY_IMPORT:
            return value
        name = repr(value).split("'")[1]
        with suppress(Exception):  # If the function uses what cannot be imported, it fails by itself.
            # A library counts by name, so a passing check need not load it.
            return value.resolve() if "." in name or self._is_importable(name) else ModuleType(name)
        return name

    def _collection(self, value: Any) -> object:
        if id(value) in self._inside:
            return ["itself"]
        self._inside.add(id(value))
        members, outer = list(value), self.name
        self.name = self._names.get(id(value), outer)
        self._hold(value)
        if isinstance(value, set | frozenset):  # Their own order depends on the hash seed.
            if self._is_sort_key:  # Sorting objects within objects would take exponential time.
                members = [each for each in members if type(each) in (str, bytes, *_SCALARS)]
            members.sort(key=lambda member: _Walk(self._shared, self._home, True).digest(member))
        elif isinstance(value, Mapping):
            members = [part for pair in value.items() for part in pair]
        spelled = [type(value).__name__, *map(self._value, members)]
        self._inside.remove(id(value))
        self.name = outer
        return spelled

    def _hold(self, value: object) -> None:
        if id(value) not in self.held and (found := holders.of_value(self.name, value)):
            self.held[id(value)] = found

    def _hold_variable(self, scope: object, name: str, read: Callable[[], object]) -> None:
        self.held[id(scope), name] = [holders.of_variable(name, read)]
        self._names.setdefault(id(read()), name)

    def _hold_global(self, names: Mapping[str, object], name: str) -> None:
        if type(names.get(name)) is not _LAZY_IMPORT:  # Its first use binds it, whoever that is.
            self._hold_variable(names, name, partial(names.get, name))

    def _definition(self, value: object) -> object:
        self.name = self._names[id(value)]
        match value:
            case FunctionType():
                return self._function(value)
            case type():
                return self._class(value)
            case ModuleType():
                if not self._is_read(file_of(value)):
                    return ["module", value.__name__.partition(".")[0]]
                return self._namespace(vars(value))
        self._hold(value)
        return [self._value(type(value)), *map(self._value, object_state(value))]

    def _namespace(self, names: Mapping[str, object]) -> object:
        """All of a module but its submodules, which come and go as others import them."""
        own = {name: self._eager(value) for name, value in written_names(names).items()}
        for name in own:
            self._hold_global(names, name)
        self.held[id(names), ""] = [holders.of_module(names)]
        return ["module", self._value({n: v for n, v in own.items() if not isinstance(v, ModuleType)})]

    def _function(self, function: FunctionType) -> object:
        code, closure = function.__code__, _closure(function)
        attributes = written_names(vars(function)) | {"wraps": getattr(function, "__wrapped__", None)}
        if not self._is_read(code.co_filename):
            # A library's wrapper holds the user's function or values. Python's own differ by release.
            held = [attributes["wraps"], attributes.get("registry")]
            is_pythons = owner_of(code.co_filename) is Owner.PYTHON
            return [_library_name(function), self._value(held if is_pythons else [held, closure])]
        file = self._shared.file(code.co_filename)
        source = (file and file.function(code)) or compiled_function(code)
        self._literals |= file.literals if file else set()
        self._sources.add(code.co_filename)
        self._strings |= source.strings
        self._reads_files |= source.reads_files
        used = global_names(code)
        outer = {name: function.__globals__[name] for name in used & function.__globals__.keys()} | closure
        bindings = [*outer.items(), *self._imported(source, function.__globals__.get("__package__"))]
        # The source spells neither a mangled name nor the `__class__` that `super()` uses.
        unspelled = outer.keys() - source.names - {use[0] for use in source.uses}
        uses = source.uses + [(name,) for name in sorted(unspelled)]
        reached = [self._followed(self._eager(v), use) for use in uses for n, v in bindings if n == use[0]]
        for name in used:  # An emitter may define one that is missing, or hide a built-in.
            self._hold_global(function.__globals__, name)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name in closure:
                self._hold_variable(cell, name, partial(getattr, cell, "cell_contents"))
        self.held[id(function)] = [holders.of_function(function)]
        return [
            source.code,
            self._value([function.__defaults__, function.__kwdefaults__, attributes, reached]),
            self._namespace(function.__globals__) if used & _REACH_ANY_GLOBAL else None,
        ]

    def _imported(self, source: FunctionSource, package: str | None) -> Iterator[tuple[str, object]]:
        """What the function's own import statements bind, of the project's code. Libraries stay unloaded."""
        for node in source.imports:
            for alias in node.names:
                # The function may never run the statement. If it does, it fails by itself.
                with suppress(Exception):
                    if isinstance(node, ast.Import):
                        if self._is_importable(alias.name):
                            module, top = importlib.import_module(alias.name), alias.name.partition(".")[0]
                            yield (alias.asname, module) if alias.asname else (top, sys.modules[top])
                        continue
                    name = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    if self._is_importable(name):
                        module = __import__(name, fromlist=[alias.name])
                        yield alias.asname or alias.name, getattr(module, alias.name)
                        self._hold_global(vars(module), alias.name)

    def _is_importable(self, module: str) -> bool:
        spec = importlib.util.find_spec(module.partition(".")[0])
        return bool(
            spec and self._is_read(spec.origin or next(iter(spec.submodule_search_locations or ()), None))
        )

    def _class(self, kind: type) -> object:
        if not self._is_read(file_of_class(kind)):
            return _library_name(kind)
        self._hold(kind)
        return ["class", self._value(class_state(kind))]

    def _followed(self, value: object, use: DottedName) -> object:
        """`tidy.dates` depends on that one name, and not on all of the module `tidy`."""
        for attribute in use[1:]:
            if not (isinstance(value, ModuleType) and owner_of(file_of(value)) is Owner.PROJECT):
                break
            module, value = value, getattr(value, attribute, None)
            self._hold_global(vars(module), attribute)
        return value


def _closure(function: FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is not assigned yet.
            found[name] = cell.cell_contents
    return found


def _harness_table(value: object) -> list[str] | None:
    """A table of the harness, such as its archs, counts by name, so that upgrading changes no rule."""
    if not (isinstance(value, dict) and (module := sys.modules.get("harness.llvm.archs"))):
        return None
    return [name for name, table in vars(module).items() if table is value] or None


def _library_name(value: FunctionType | type) -> str:
    """Without submodules, between which libraries move their code."""
    return f"{(value.__module__ or '').partition('.')[0].lstrip('_')}.{value.__qualname__}"


def _home_file(function: object) -> str | None:
    """A rule's own module is read even if it is installed, as a team's package of scrubs may be."""
    while isinstance(function, partial):
        function = function.func
    return file_of(sys.modules.get(getattr(function, "__module__", None) or ""))
