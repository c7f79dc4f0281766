"""Watching how a process uses the project's source files: what it runs, and what it reads as data.

Python reaches a line number or a function's code only through a frame or a code object, and audit events
show most ways of getting those. The other ways make every source file count whole.
"""

import dis
import inspect
import linecache
import sys
import threading
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from harness.emit.worker.trace import class_lines, followers, uses
from harness.emit.worker.trace.facts import Facts
from harness.emit.worker.trace.uses import CLASS_LINES, LINES, WHOLE

# After these, any frame or code object may be used with no further event.
_UNBOUNDED = (
    "gc.get_objects gc.get_referents gc.get_referrers sys._current_frames sys._current_exceptions "
    "sys.settrace sys.setprofile sys.addaudithook sys.monitoring.register_callback"
).split()
EVENTS = frozenset({"object.__getattr__", "sys._getframe", *_UNBOUNDED})

_CODES = ("__code__", "f_code", "gi_code", "cr_code", "ag_code")
_SUSPENDED_FRAMES = ("gi_frame", "cr_frame", "ag_frame")
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_NAMES = ("co_name", "co_qualname", "co_filename")
# These take a frame only to learn the name of its module.
_NAMING_MODULES = ("collections", "enum", "typing")
# These read only what counts with the `def` statement: the signature, and the order of overloads.
# Or they take the code of deferred annotations only to run it, which is seen.
_SIGNATURE_READERS = (
    "inspect._signature_from_function inspect._signature_is_functionlike "
    "inspect._has_code_flag typing.overload dataclasses._update_func_cell_for__class__ "
    "annotationlib.call_annotate_function annotationlib._build_closure"
).split()
# Code that holds all the words of one of these may get a line number with no event.
_UNAUDITED = ("tb_lineno", "tb_lasti", "cr_origin", "tracemalloc", "dump_traceback", "signal f_lineno")


@dataclass
class _Module:
    path: str
    signature: str  # From before the file was read.
    code: CodeType  # Holding it keeps the ids of its code objects from being reused.
    counts: bool  # A family's module counts only for a process that uses it.
    use: int = uses.ran(0)
    reported: int = 0


class _Hearing(threading.local):
    is_busy = False  # Looking at a frame raises events too.


class SourceWatch:
    def __init__(self) -> None:
        self._follower: followers.Follower | None = None
        self._modules: dict[str, list[_Module]] = {}  # By path. One file may be imported under two names.
        self._units: dict[int, tuple[_Module, int]] = {}  # By the id of a code object.
        self._classes: dict[object, list[_Module]] = {}  # By the line at which one starts.
        self._everywhere = 0  # A use of every file.
        self._for_catalog: set[str] = set()
        self._thread = _Hearing()

    def start(self) -> None:
        """Call it before the audit hook is added."""
        try:
            self._follower = followers.Follower()
        except followers.CannotTell:
            self.count_whole()

    @property
    def is_on(self) -> bool:
        return self._follower is not None and self._everywhere != WHOLE

    @property
    def is_hearing(self) -> bool:
        return self._thread.is_busy

    def add(self, path: str, signature: str, code: CodeType, counts: bool = True) -> None:
        module, units = _Module(path, signature, code, counts), list(uses.units(code))
        self._modules.setdefault(path, []).append(module)
        for number, unit in enumerate(units):
            if self._units.setdefault(id(unit), (module, number))[1] != number:
                module.use = WHOLE  # The compiler gave two places one code object.
            if class_lines.LINE in unit.co_names:
                self._classes.setdefault(unit.co_firstlineno, []).append(module)

    def check_name(self, path: str, namespace: dict[str, Any]) -> None:
        """A module's frames are known by its `__file__`, which it could have changed."""
        if namespace.get("__file__") != path:
            self.mark(path, WHOLE)

    def count(self, path: str) -> None:
        """From now on, this process depends on that family module."""
        for module in self._modules.get(path, ()):
            module.counts = True

    def mark(self, path: object, use: int) -> None:
        for module in self._modules.get(path, ()) if isinstance(path, str) else ():
            module.use |= use

    def count_whole(self) -> None:
        """Call it when code may run, or be read, unseen."""
        self._everywhere = WHOLE

    def search(self, source: bytes, is_library: bool) -> None:
        """A library counts only if it asks a traceback for its line, and never for its frame."""
        if is_library:
            is_found = b"tb_lineno" in source and b"tb_frame" not in source
        else:
            is_found = any(all(word in source for word in each.encode().split()) for each in _UNAUDITED)
        if is_found:
            self._everywhere |= LINES

    def news(self) -> Facts:
        """For each file whose use has grown since the last call, all of its use."""
        if self._follower and self.is_on:
            self._catch_up(self._follower)
        facts = {}
        for module in (module for each in list(self._modules.values()) for module in each if module.counts):
            if (use := module.use | self._everywhere) != module.reported:
                module.reported, facts[uses.question(module.path, use)] = use, module.signature
        return facts

    def _catch_up(self, follower: followers.Follower) -> None:
        for code in follower.news():
            if found := self._units.get(code):
                found[0].use |= uses.ran(found[1])
        while follower.listed:
            for module in self._classes.get(follower.listed.pop(), ()):
                module.use |= CLASS_LINES
        if self._classes and (follower.reads_any_class or class_lines.has_reading_metaclass()):
            self._everywhere |= CLASS_LINES

    def read_by_harness(self, path: object) -> None:
        """The harness reads code to describe the families and their rules. That changes no output."""
        if isinstance(path, str) and path in self._modules:
            self._for_catalog.add(path)

    def catalog(self) -> Facts:
        return {f"file {path}": self._modules[path][0].signature for path in sorted(self._for_catalog)}

    def forget_lines(self) -> None:
        """Otherwise the project could get a source from `linecache`, and never open it."""
        for path in self._for_catalog:
            linecache.cache.pop(path, None)

    def hear(self, event: str, arguments: tuple[Any, ...], is_paused: bool) -> None:
        """Call it straight from the audit hook, with any of `EVENTS`, unless `is_hearing`."""
        if not self.is_on:
            return
        self._thread.is_busy = True
        try:
            self._hear(event, arguments, sys._getframe(2), is_paused)
        except Exception:
            self.count_whole()
        finally:
            self._thread.is_busy = False

    def _hear(self, event: str, arguments: tuple[Any, ...], asker: FrameType, is_paused: bool) -> None:
        module = asker.f_globals.get("__name__", "")
        holder, name = arguments if event == "object.__getattr__" else (None, "")
        if is_paused or module.startswith("harness."):
            if name == "__code__" or (name == "f_code" and module.startswith("harness.project.")):
                self.read_by_harness(getattr(holder, name).co_filename)
        elif event in _UNBOUNDED:
            self.count_whole()
        elif event == "sys._getframe":
            if module not in _NAMING_MODULES:
                self._saw_frame(arguments[0] if arguments else asker)
        elif name == "tb_frame":
            self._saw_frame(holder.tb_frame)
        elif name in _SUSPENDED_FRAMES:
            self._everywhere |= LINES
        elif name in _CODES and id(code := getattr(holder, name)) in self._units:
            reader = asker.f_code
            is_signature = f"{module}.{reader.co_name}" in _SIGNATURE_READERS
            if not (is_signature or (asker.f_lasti, name) in _name_reads(reader)):
                owner, first = self._units[id(code)]
                bits = sum(uses.read(number) for number, _ in enumerate(uses.units(code), first))
                owner.use |= bits

    def _saw_frame(self, first: FrameType) -> None:
        """A frame gives its line and its callers with no event."""
        if first.f_code.co_flags & _RESUMABLE:  # It may have other callers later.
            self._everywhere |= LINES
        frame: FrameType | None = first
        files = set()
        while frame:
            files.add(frame.f_globals.get("__file__"))  # Far quicker than the audited `f_code`.
            frame = frame.f_back
        for file in files & self._modules.keys():
            self.mark(file, LINES)


@lru_cache(maxsize=1024)
def _name_reads(code: CodeType) -> set[tuple[int, str]]:
    """The instructions that get a code object only for its name, as in `frame.f_code.co_filename`."""
    return {
        (first.offset, first.argval)
        for first, second in pairwise(dis.get_instructions(code))
        if first.opname == second.opname == "LOAD_ATTR" and second.argval in _NAMES
    }
