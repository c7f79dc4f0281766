"""Watching the import of the families.

All are imported into one process, so whatever runs then counts for every family. The exception is a
family module: it counts only for its own families, apart from the statements that side_effects.py finds.
"""

import ast
import glob
import os
import site
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from harness.emit.worker.imports import installed_folders
from harness.emit.worker.trace import facts, uses
from harness.emit.worker.trace.callers import is_stdlib
from harness.emit.worker.trace.facts import Facts, Imports, Trace
from harness.emit.worker.trace.side_effects import effects
from harness.emit.worker.trace.watch import WATCH
from harness.project.declare import Family
from harness.shipped import PACKAGE

# These only arrange imports, or do nothing without a variable that workers are not given.
_INSTALLERS_HOOKS = (
    "__editable__* distutils-precedence.* _virtualenv.* *-nspkg.pth a1_coverage.* pytest-cov.*"
).split()
_MODULE_CONTENT = ("__annotate__", "__annotations__", "__doc__")

_signatures: Facts = {}  # Of each family module, from before it was read.
_whole: set[str] = set()  # The family modules that are not watched function by function.
_order: list[tuple[str, str]] = []  # Each source that ran, with its effects if it is a family module.


def start(scratch: Path, folder: Path) -> None:
    if WATCH.strace_path is not None:  # Only the cache asks for that. Dask compares whole files.
        WATCH.sources.start()
        _watch_warnings()
    WATCH.start(str(scratch))
    with WATCH.paused():
        for path in _loaded_already():
            WATCH.note("stat" if is_stdlib(path) else "file", path)
            if path.endswith(".so") and not is_stdlib(path):
                WATCH.leave_python(f"uses the native module {path}")
        for path in _mapped_libraries():
            WATCH.note("stat", path)
        for place in (*site.getsitepackages(), site.getusersitepackages()):
            WATCH.note("packages", place)  # Each with its version.
            for hook in (*Path(place).glob("*.pth"), *Path(place).glob("*.start")):
                WATCH.note("file", str(hook))
                if _runs_unknown_code(hook):
                    WATCH.unseen(f"comes after {hook}, which runs code that cannot be watched")
        _signatures[f"families {folder}"] = facts.ask(f"families {folder}")
    for name in ("sitecustomize", "usercustomize"):
        WATCH.find_spec(name, None)
        if (file := getattr(sys.modules.get(name), "__file__", None)) and not is_stdlib(file):
            WATCH.unseen(f"comes after {file}, which cannot be watched. Import it from a family instead")
    execute, installed = SourceFileLoader.exec_module, installed_folders()
    usual = (SourceFileLoader.get_code, SourceFileLoader.get_data)

    def exec_module(self: SourceFileLoader, module: ModuleType) -> None:
        WATCH.sources.forget_lines()
        if WATCH.sources.is_on and not is_stdlib(self.path):
            with WATCH.paused(), suppress(OSError), Path(self.path).open("rb") as file:
                WATCH.sources.search(file.read(), self.path.startswith(installed))
        if self.name == WATCH.loading and self.path != str(folder / "__init__.py"):
            _execute_family_module(self, module)
            return
        # Importing `xml.dom` gives `xml` a name that any family could come to rely on.
        if not is_stdlib(self.path) or "." in self.name:
            _order.append((self.path, ""))
        # Another loader may compile something other than the file.
        is_usual = tuple(getattr(each, "__func__", None) for each in (self.get_code, self.get_data)) == usual
        is_projects = self.path.startswith("/") and not self.path.startswith(installed)
        if WATCH.sources.is_on and is_usual and is_projects and WATCH.is_input(self.path):
            execute(_following(self, module), module)
            WATCH.sources.check_name(self.path, vars(module))
        else:
            # Its bytecode may be all that is opened. The standard library is too large to hash.
            WATCH.note("stat" if is_stdlib(self.path) else "file", self.path)
            execute(self, module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]


def _following(loader: SourceFileLoader, module: ModuleType) -> Any:
    """A loader that gives the module's code, which is watched function by function."""
    with WATCH.paused():
        signature = facts.signature(loader.path)
        try:
            code = loader.get_code(module.__name__)
        except BaseException:  # The importer may catch it.
            WATCH.record(f"file {loader.path}", signature)
            raise
        assert code
        WATCH.sources.add(loader.path, signature, code)
    return SimpleNamespace(get_code=lambda _: code)


def _watch_warnings() -> None:
    """A warning holds a line number, and raises no audit event."""
    create = warnings.WarningMessage.__init__

    def __init__(self: warnings.WarningMessage, *arguments: Any, **named: Any) -> None:
        create(self, *arguments, **named)
        WATCH.sources.mark(self.filename, uses.LINES)

    warnings.WarningMessage.__init__ = __init__  # type: ignore[method-assign]


def _runs_unknown_code(hook: Path) -> bool:
    """Before the watch can begin, Python runs what a .start file names, and a .pth file's `import` lines."""
    with suppress(OSError):
        lines = hook.read_bytes().splitlines()
        is_code = hook.suffix == ".start" or any(line.startswith((b"import ", b"import\t")) for line in lines)
        return is_code and not any(map(hook.match, _INSTALLERS_HOOKS))
    return False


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
    code, is_followed = compile(tree, loader.path, "exec", dont_inherit=True), WATCH.sources.is_on
    if is_followed:
        WATCH.sources.add(loader.path, _signatures[question], code, counts=False)
    else:
        _whole.add(loader.path)

    class Watched(ModuleType):
        """Records each use from outside. The module's own functions read their globals without this."""

        def __getattribute__(self, name: str) -> Any:
            asker = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
            is_plumbing = name.startswith("__") and name not in _MODULE_CONTENT
            if not (is_plumbing and (asker in sys.stdlib_module_names or asker == "harness")):
                WATCH.sources.count(loader.path)
                if not is_followed:
                    WATCH.record(question, _signatures[question])
            return super().__getattribute__(name)

    if found := effects(tree):
        _order.append((loader.path, found))
    namespace = vars(module)
    module.__class__ = Watched
    inspections = WATCH.inspections
    exec(code, namespace)
    WATCH.sources.check_name(loader.path, namespace)
    if found and WATCH.inspections > inspections:  # Whoever read its frame may have kept any of its names.
        _order.append((loader.path, facts.digest(ast.dump(tree, include_attributes=True))))


@contextmanager
def family_module(name: str) -> Iterator[None]:
    WATCH.loading = name
    try:
        yield
    finally:
        WATCH.loading = ""


def emitting(family: Family) -> None:
    """A worker depends on the module that declares its family."""
    WATCH.sources.count(_module_of(family))


def _module_of(family: Family) -> str:
    return family.where.rpartition(":")[0]


def finish(root: Path, families: Mapping[str, Family]) -> Imports:
    WATCH.detach()
    shared = WATCH.news() or Trace()
    own = {}
    with WATCH.paused():
        for name, family in families.items():
            path = _module_of(family)
            own[name] = {f"file {path}": _signatures[f"file {path}"]} if path in _whole else {}
            own[name] |= _declared(root, family.inputs or ())
    asked = [
        question
        for question in shared.facts
        if not question.startswith(("module ", "code:")) and not is_stdlib(facts.split(question)[1])
    ]
    # After any module's `lazy import xml.dom`, every module can use `xml.dom`.
    promised = sorted(name for name in getattr(sys, "lazy_modules", ()) if "." in name)
    ran = facts.digest([_order, promised, sorted(asked), shared.unseen])
    return Imports(shared, ran, WATCH.sources.catalog() | _signatures, own, sys.executable)


def _declared(root: Path, inputs: Iterable[str]) -> Facts:
    questions = []
    for entry in inputs:
        path = os.path.join(root, entry)  # noqa: PTH118
        literal = os.path.exists(path)  # noqa: PTH110
        pattern = glob.escape(path) if literal else os.path.join(glob.escape(str(root)), entry)  # noqa: PTH118
        questions += [f"inputs {pattern}", *(f"file {file}" for file in facts.matches(pattern))]
    return {question: facts.ask(question) for question in questions}
