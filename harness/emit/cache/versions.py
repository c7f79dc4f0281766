"""Whether an edit to a source file touches the code that a run used.

A run only saves a copy of each file. Once one has changed, both versions are compiled and compared,
one code object at a time. So comments and layout do not count, and all that Python itself sees does.
"""

import dis
import inspect
import json
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import NamedTuple
lazy import ast

from harness.emit.cache import store
from harness.emit.worker.trace import uses
from harness.emit.worker.trace.facts import digest, signature
from harness.outcomes import sha256

_CLASS_LINE = "__firstlineno__"


class CodeDigests(NamedTuple):
    """Of one code object, without the bodies of those within it."""

    place: str  # As "/2/0" for the first code object within the module's third.
    name: str
    code: str
    lines: str
    columns: str
    class_line: int  # 0 for all but the body of a class.


class Versions:
    """A folder of source files, each named by its digest, and beside each what compiling it gave."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[str, dict[str, CodeDigests]] = {}

    def save(self, path: str, version: str) -> None:
        """A copy that is missing or damaged only makes its file count whole."""
        with suppress(OSError):
            if not (self._folder / version).exists():
                self._folder.mkdir(exist_ok=True)
                (self._folder / version).write_bytes(Path(path).read_bytes())

    def keep_only(self, versions: Collection[str]) -> None:
        with suppress(OSError):
            for file in self._folder.iterdir():
                if file.stem not in versions:
                    file.unlink()

    def change(self, path: str, before: str, now: str, use: int) -> str:
        """How the file differs for a run that had this use of it, in words. Empty if it does not."""
        old = self._digests(before, self._folder / before) if use != uses.WHOLE else {}
        if not (old and (new := self._digests(now, Path(path)))):
            return "changed"
        for number, unit in enumerate(old.values()):
            is_read = use & uses.read(number)
            if not (is_read or use & uses.ran(number)):
                continue
            # What holds this code object ran too, and is checked as well, so its place still names it.
            other = new.get(unit.place)
            if not other or other.code != unit.code:
                return f"changed in {unit.name}" if number else "changed"
            has_moved = use & uses.CLASS_LINES and other.class_line != unit.class_line
            if has_moved or (use & uses.LINES and other.lines != unit.lines) or (is_read and other != unit):
                return "changed, and its line numbers were read"
        return ""

    def _digests(self, version: str, source: Path) -> dict[str, CodeDigests]:
        """By place. Empty if the file does not compile cleanly, or is not that version."""
        if version not in self._known:
            file = self._folder / f"{version}.{digest([sys.version, uses.PYTHON, signature(__file__)])}"
            found = []
            try:
                found = [CodeDigests(*each) for each in json.loads(store.checked(file.read_bytes()))]
            except OSError, ValueError:
                with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError, Warning):
                    if sha256(data := source.read_bytes()) == version:
                        found = _compiled(data)
                        file.write_text(store.with_checksum(json.dumps(found)))
            self._known[version] = {each.place: each for each in found}
        return self._known[version]


def _compiled(source: bytes) -> list[CodeDigests]:
    with warnings.catch_warnings(action="error"):  # A project may make a warning fatal.
        module = compile(source, "", "exec", dont_inherit=True)
    found = list(_units(module, ""))
    if any(isinstance(each, frozenset) for unit in uses.units(module) for each in unit.co_consts):
        found[0] = found[0]._replace(code=digest([found[0].code, _constant_sets(source)]))
    return found


def _units(code: CodeType, place: str) -> Iterator[CodeDigests]:
    """In the order of `uses.units`."""
    names = (code.co_names, code.co_varnames, code.co_cellvars)
    is_class = not code.co_flags & inspect.CO_OPTIMIZED and _CLASS_LINE in code.co_names and bool(place)
    steps = _class_steps(code) if is_class else (code.co_code, [*map(_constant, code.co_consts)])
    body = (_outside(code), steps, code.co_exceptiontable, names)
    lines = (code.co_firstlineno, [*code.co_lines()])
    digests = digest(body), digest(lines), digest(code.co_linetable)
    yield CodeDigests(place, code.co_qualname, *digests, code.co_firstlineno if is_class else 0)
    for number, child in enumerate(uses.children(code)):
        yield from _units(child, f"{place}/{number}")


def _class_steps(code: CodeType) -> object:
    """The instructions of a class's body, without the one that loads its line number."""
    steps = [(each.opname, each.argval) for each in dis.get_instructions(code)]
    if (setting := ("STORE_NAME", _CLASS_LINE)) in steps:  # Not if the class declares that name global.
        del steps[steps.index(setting) - 1]
    return [(name, _constant(value)) for name, value in steps], [*map(_outside, uses.children(code))]


def _constant(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(map(ascii, value))
    return _outside(value) if isinstance(value, CodeType) else ascii(value)


def _outside(code: CodeType) -> object:
    """What shows of a function that never starts: its name, signature, docstring, and whether it yields."""
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    starred = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
    docstring = code.co_consts[0] if code.co_flags & inspect.CO_HAS_DOCSTRING else None
    return code.co_qualname, code.co_flags, counts, parameters, code.co_freevars, docstring


def _constant_sets(source: bytes) -> list[str]:
    """A set's order depends on how it is written, and a file's equal sets all get the order of the first."""
    sets = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Set)]
    return [
        ast.dump(node)
        for node in sorted(sets, key=lambda node: (node.lineno, node.col_offset))
        if all(each.id == "__debug__" for each in ast.walk(node) if isinstance(each, ast.Name))
    ]
