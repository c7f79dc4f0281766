"""Watching the import of the families.

All are imported into one process, so whatever runs then counts for every family. The exception is a
family module: it counts only for its own families, apart from the statements that side_effects.py finds.
"""

import ast
import glob
import os
import site
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.emit.worker.trace import facts
from harness.emit.worker.trace.facts import Facts, Imports, Trace
from harness.emit.worker.trace.side_effects import effects
from harness.emit.worker.trace.watch import WATCH, is_stdlib
from harness.project.declare import Family
from harness.shipped import PACKAGE

_signatures: Facts = {}  # Of each family module, from before it was read.
_order: list[tuple[str, str]] = []  # Each source that ran, with its effects if it is a family module.


def start(scratch: Path, folder: Path) -> None:
    WATCH.start(str(scratch))
    with WATCH.paused():
        for path in _loaded_already():
            WATCH.note("stat" if is_stdlib(path) else "file", path)
            if path.endswith(".so") and not is_stdlib(path):
                WATCH.leave_python(f"uses the native module {path}")
        for path in _mapped_libraries():
            WATCH.note("stat", path)
        for place in (*site.getsitepackages(), site.getusersitepackages()):
            WATCH.note("list", place)  # Every installed package, with its version.
            for hook in Path(place).glob("*.pth"):
                WATCH.note("file", str(hook))
        _signatures[f"families {folder}"] = facts.ask(f"families {folder}")
    for name in ("sitecustomize", "usercustomize"):
        WATCH.find_spec(name, None)
        if (file := getattr(sys.modules.get(name), "__file__", None)) and not is_stdlib(file):
            WATCH.unseen(f"comes after {file}, which cannot be watched. Import it from a family instead")
    execute = SourceFileLoader.exec_module

    def exec_module(self: SourceFileLoader, module: ModuleType) -> None:
        if self.name == WATCH.loading and self.path != str(folder / "__init__.py"):
            _execute_family_module(self, module)
            return
        # Its bytecode may be all that is opened. The standard library is too large to hash.
        WATCH.note("stat" if is_stdlib(self.path) else "file", self.path)
        # Importing `xml.dom` gives `xml` a name that any family could come to rely on.
        if not is_stdlib(self.path) or "." in self.name:
            _order.append((self.path, ""))
        execute(self, module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]


def _loaded_already() -> Iterator[str]:
    """The harness's own files are left out, since the cache's key covers them."""
    yield f"{sys.prefix}/pyvenv.cfg"
    for module in list(sys.modules.values()):
        if (file := getattr(module, "__file__", None)) and not file.startswith(f"{PACKAGE}/"):
            yield file


def _mapped_libraries() -> list[str]:
    """The interpreter, and what the loader gave it before the watch began."""
    found = {sys.executable}
    with suppress(OSError), Path("/proc/self/maps").open() as maps:
        found |= {line[line.find("/") : -1] for line in maps if ".so" in line}
    return sorted(found)


def _execute_family_module(loader: SourceFileLoader, module: ModuleType) -> None:
    question = f"file {loader.path}"
    with WATCH.paused():
        _signatures[question] = facts.ask(question)
        tree = ast.parse(loader.get_data(loader.path), loader.path)

    class Watched(ModuleType):
        """Records each use from outside. The module's own functions read their globals without this."""

        def __getattribute__(self, name: str) -> Any:
            asker = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
            if not (name.startswith("__") and (asker in sys.stdlib_module_names or asker == "harness")):
                WATCH.record(question, _signatures[question])
            return super().__getattribute__(name)

    if found := effects(tree):
        _order.append((loader.path, found))
    namespace = vars(module)
    module.__class__ = Watched
    inspections = WATCH.inspections
    exec(compile(tree, loader.path, "exec", dont_inherit=True), namespace)
    if found and WATCH.inspections > inspections:  # Whoever read its frame may have kept any of its names.
        _order.append((loader.path, facts.digest(ast.dump(tree, include_attributes=True))))


@contextmanager
def family_module(name: str) -> Iterator[None]:
    WATCH.loading = name
    try:
        yield
    finally:
        WATCH.loading = ""


def finish(root: Path, families: Mapping[str, Family]) -> Imports:
    WATCH.detach()
    shared = WATCH.news() or Trace()
    own = {}
    with WATCH.paused():
        for name, family in families.items():
            module = f"file {family.where.rpartition(':')[0]}"
            own[name] = {module: _signatures[module]} if module in _signatures else {}
            own[name] |= _declared(root, family.inputs or ())
    asked = [
        question
        for question in shared.facts
        if not question.startswith("module ") and not is_stdlib(facts.split(question)[1])
    ]
    ran = facts.digest([_order, sorted(asked), shared.unseen])
    return Imports(shared, ran, dict(_signatures), own, sys.executable)


def _declared(root: Path, inputs: Iterable[str]) -> Facts:
    questions = []
    for entry in inputs:
        path = os.path.join(root, entry)  # noqa: PTH118
        literal = os.path.exists(path)  # noqa: PTH110
        pattern = glob.escape(path) if literal else os.path.join(glob.escape(str(root)), entry)  # noqa: PTH118
        questions += [f"inputs {pattern}", *(f"file {file}" for file in facts.matches(pattern))]
    return {question: facts.ask(question) for question in questions}
