"""Reading strace's log into a recorder. A call that is not understood keeps the family out of the cache."""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from harness.emit.worker.trace import facts
from harness.emit.worker.trace.facts import is_bytecode
from harness.emit.worker.trace.recorder import Recorder
from harness.emit.worker.trace.started import INTERPRETER, Started, is_tool_library

# ruff: noqa: PTH118, PTH119, PTH120, PTH123

MARK = "/dev/null/golden-"
"""Starts the paths that the watch looks for in order to write into the log.

A thread's calls between `pause` and `resume` are the harness's own. A path after `resume` is one that
Python is about to use, and that the watch has already recorded more exactly than strace can.
"""

_STARTS = ("clone", "clone3", "fork", "vfork")
# These reach state that is no file, or files in a way that names no path. None has a rule below.
_OPAQUE = "io_uring_setup open_by_handle_at setns unshare shmget msgget mq_open"
_OTHERS = ("getdents", "getdents64", "fchdir", "socket", "bind", "connect", *_STARTS, *_OPAQUE.split())
TRACED = ",".join(["%file", *(f"?{name}" for name in _OTHERS)])

# The question that each call asks of its path. Programs may use a file's times, so those count too.
_ASKS = {
    name: kind
    for kind, names in {
        "stat": "stat stat64 newfstatat fstatat64 statx access faccessat faccessat2 getxattr listxattr "
        "chmod fchmodat chown fchownat utimensat truncate",
        "lstat": "lstat lstat64 lgetxattr llistxattr",
        "type": "readlink readlinkat statfs chdir mkdir mkdirat rmdir unlink unlinkat",
    }.items()
    for name in names.split()
}
# After one of these, a program has a folder's times, or a descriptor that gives them.
_GIVING_TIMES = frozenset("stat stat64 newfstatat fstatat64 statx lstat lstat64 open openat openat2".split())
# These examine a folder only to find files in it. Otherwise a new report beside a kernel would run it again.
_COMPILER = re.compile(r"([\w-]+-)?(clang|clang\+\+|gcc|g\+\+|cpp|cc1|cc1plus)(-\d+)?")
_ONLY_LOOKING = ("stat", "lstat", "newfstatat", "open", "getdents", "readlink")
_LINE = re.compile(r"(\d+) +(?:<\.\.\. \w+ resumed>)?(.*)")
_CALL = re.compile(r"(\w+)\((.*)\) += (\S+) ?(\w*).*")
_PATH = re.compile(r'(?:<([\\x0-9a-f]+)>, )?"([\\x0-9a-f]*)"')  # Perhaps relative to a descriptor.
_DESCRIPTOR = re.compile(r"\d+<([\\x0-9a-f]+)>")
_UNFINISHED = " <unfinished ...>"
_PT_INTERP = 3


@dataclass
class _Tracee:
    cwd: list[str]  # One item, in a list that the threads of a process share.
    is_watched: bool  # Whether it is in the process that has the watch, so that its marks count.
    is_paused: bool = False  # What a paused thread starts is the harness's own, and stays paused.
    explained: str = ""
    program: str = ""  # The name of the binary that it runs, once it has started one.


class SyscallReader:
    def __init__(self, recorder: Recorder, started: Started, threads: Iterable[str], cwd: str) -> None:
        self._recorder, self._started, folder = recorder, started, [cwd]
        self._threads = {thread: _Tracee(folder, is_watched=True) for thread in threads}
        self._sockets: set[str] = set()  # Those that a watched process serves, as multiprocessing's do.
        self._unfinished: dict[str, str] = {}
        # A child's first calls may be logged before the call that started it returns.
        self._early: dict[str, list[str]] = defaultdict(list)

    @property
    def has_children(self) -> bool:
        return any(not (each.is_watched or each.is_paused) for each in self._threads.values())

    def read(self, lines: Iterable[str]) -> None:
        for line in lines:
            if not (match := _LINE.fullmatch(line)):
                self._lose_track("makes strace print a line that cannot be read")
                continue
            text = self._unfinished.pop(match[1], "") + match[2]
            if text.endswith(_UNFINISHED):
                self._unfinished[match[1]] = text.removesuffix(_UNFINISHED)
            else:
                self._event(match[1], text)
        if self._early:
            self._lose_track("has a thread or process whose start was not seen")

    def _lose_track(self, what: str) -> None:
        """For what may hide a whole program, and not only a file."""
        self._recorder.unseen(what)
        self._started.lose_track(what)

    def _event(self, pid: str, text: str) -> None:
        if not (thread := self._threads.get(pid)):
            self._early[pid].append(text)
        elif text.startswith(("+++ exited", "+++ killed")):
            del self._threads[pid]
        elif thread.is_paused and text.startswith(_ONLY_LOOKING):
            pass  # Much of the log is the harness's own, and is not worth reading.
        elif not (call := _CALL.fullmatch(text)):
            self._lose_track("makes a system call that cannot be read")
        elif call[3] == "?":  # It was interrupted, and told its caller nothing.
            pass
        elif call[1] not in _STARTS:
            # A program may name its own entry in /proc by number, as ptxas does.
            arguments = call[2].replace(escaped(f"/proc/{pid}/"), escaped("/proc/self/"))
            self._call(thread, call[1], arguments, call[3], call[4])
        elif call[3].isdigit():
            flags = call[2]
            if "CLONE_NEW" in flags or "CLONE_UNTRACED" in flags:
                self._lose_track("starts a process that cannot be followed")
            cwd = thread.cwd if "CLONE_FS" in flags else list(thread.cwd)
            is_watched = thread.is_watched and "CLONE_THREAD" in flags
            self._threads[call[3]] = _Tracee(cwd, is_watched, thread.is_paused, "", thread.program)
            for early in self._early.pop(call[3], ()):
                self._event(call[3], early)

    def _call(self, thread: _Tracee, name: str, arguments: str, result: str, error: str) -> None:
        named = [(_text(folder), _text(path)) for folder, path in _PATH.findall(arguments)]
        paths = [os.path.join(folder or thread.cwd[0], path) for folder, path in named if path]
        if paths and paths[0].startswith(MARK):
            word = paths[0].removeprefix(MARK)
            if thread.is_watched and not word.startswith("sync"):
                thread.is_paused, thread.explained = word == "pause", word.removeprefix("resume")
            return
        if name in ("chdir", "fchdir") and not error:
            thread.cwd[0] = paths[0] if paths else _behind(arguments)
        explained, thread.explained = thread.explained, ""
        if thread.is_paused or paths == [explained]:
            return
        if thread.is_watched and paths and is_bytecode(paths[0]):
            return  # The watch records the source that this bytecode stands for.
        if not (error or thread.is_watched) and paths and name.startswith(("open", "execve")):
            self._started.opened(paths[0], arguments)
        if not error and name.startswith("execve"):
            self._ran(thread, paths[0] if paths else os.path.normpath(named[0][0]))
        elif not error and paths and name.startswith("open") and "O_RDONLY" in arguments:
            if is_tool_library(paths[0]) and "-packages/" not in paths[0]:  # A package has a version.
                self._started.libraries.add(paths[0])
            elif INTERPRETER.fullmatch(thread.program):  # What a shell reads may be a program.
                self._started.scripts.add(paths[0])
        if name.startswith("getdents"):
            self._recorder.listed(_behind(arguments))
        elif name == "socket":
            if not arguments.startswith("AF_UNIX"):
                self._recorder.unseen("uses the network")
        elif name == "connect" and error == "ENOENT" and paths:  # libc looks for a name server this way.
            self._recorder.note("type", paths[0], existed=False)
        elif name == "bind" and paths and not error and 'sun_path="' in arguments:
            self._sockets.add(paths[0])
            self._recorder.wrote(paths[0])
        elif name == "connect":
            if error or not self._sockets.intersection(paths):
                self._lose_track("connects to a socket")
        elif name in _ASKS and not paths:
            pass  # It asks about a descriptor, whose file was recorded when it was opened.
        elif name not in ("getcwd", "fchdir") and not self._used(name, paths, arguments, result, error):
            self._recorder.unseen(f"makes the system call {name}")
        elif name.startswith("symlink") and not error:
            self._recorder.linked(named[0][1], paths[-1])
        has_times = name in _GIVING_TIMES and not error and not _COMPILER.fullmatch(thread.program)
        if has_times and (paths or arguments.startswith("AT_FDCWD")):
            self._recorder.note_times(paths[0] if paths else thread.cwd[0])

    def _ran(self, thread: _Tracee, program: str) -> None:
        if program.startswith("/proc/self/"):  # It starts itself again.
            return
        # The last of a script's interpreters is the loader of a binary, and no tool.
        chain = [program, *_interpreters(program)]
        chain = [each for each in chain if not os.path.basename(each).startswith("ld-") or each == program]
        self._started.programs.update(chain)
        thread.program = os.path.basename(chain[-1])

    def _used(self, name: str, paths: list[str], arguments: str, result: str, error: str) -> bool:
        """Records a call on paths. Returns whether it was understood."""
        recorder = self._recorder
        existed = False if error == "ENOENT" else None if error else True
        if not paths:
            return False
        if name in ("open", "openat", "openat2", "creat"):
            self._opened(paths[0], "O_CREAT O_TRUNC" if name == "creat" else arguments, result, existed)
        elif name in ("execve", "execveat"):
            recorder.note("stat", paths[0], existed)
            for interpreter in _interpreters(paths[0]) if existed else ():
                recorder.note("stat", interpreter)
        elif name.startswith("symlink") or (name.startswith("mkdir") and not error):
            recorder.note("type", os.path.dirname(paths[-1].rstrip("/")))
            if error:
                recorder.note("type", paths[-1])
            else:
                recorder.wrote(paths[-1])
        elif name.startswith(("rename", "link")) and "RENAME_EXCHANGE" not in arguments:
            if error:
                for path in paths:
                    recorder.note("type", path)
            else:
                recorder.moved(paths[0], paths[-1], "stat")
        elif kind := _ASKS.get(name):
            recorder.note("lstat" if "AT_SYMLINK_NOFOLLOW" in arguments else kind, paths[0], existed)
        else:
            return False
        return True

    def _opened(self, path: str, flags: str, result: str, existed: bool | None) -> None:
        recorder = self._recorder
        if "O_CREAT" in flags:
            recorder.note("type", os.path.dirname(path))
        if existed and ("O_TRUNC" in flags or ("O_EXCL" in flags and "O_CREAT" in flags)):
            recorder.wrote(path)
        elif not existed or "O_TMPFILE" in flags:
            recorder.note("stat", path, existed)
        elif "O_WRONLY" not in flags:
            recorder.note("stat", path, existed, is_read="O_PATH" not in flags)
            # A link may have led elsewhere then than it does now.
            if (real := _behind(result)).startswith("/") and real != path and not facts.is_about_host(path):
                recorder.same_file(path, real)


def escaped(text: str) -> str:
    """As strace prints it."""
    return "\\x" + text.encode().hex(" ").replace(" ", "\\x")


def _text(printed: str) -> str:
    return os.fsdecode(bytes.fromhex(printed.replace("\\x", "")))


def _behind(descriptor: str) -> str:
    """The path in `3</src/k.h>`."""
    return _text(match[1]) if (match := _DESCRIPTOR.match(descriptor)) else ""


def _interpreters(program: str) -> Iterator[str]:
    """What the kernel opens by itself to run a program: the target of `#!`, or an ELF file's loader."""
    with suppress(OSError, struct.error, IndexError), open(program, "rb") as file:
        head = file.read(256)
        if head.startswith(b"#!"):
            yield (interpreter := os.path.abspath(os.fsdecode(head[2:].split()[0])))  # noqa: PTH100
            yield from _interpreters(interpreter)
        elif head.startswith(b"\x7fELF\x02\x01"):  # 64 bits, little-endian.
            table, size, count = struct.unpack_from("<Q14xHH", head, 32)
            for number in range(count):
                file.seek(table + number * size)
                kind, offset, length = struct.unpack("<I4xQ16xQ", file.read(40))
                if kind == _PT_INTERP:
                    file.seek(offset)
                    yield os.fsdecode(file.read(length).rstrip(b"\0"))
