"""The launcher: imports the families once, then starts and reaps workers on request.

It never emits, so every fork comes before a first emission. When its connection closes, for
whatever reason, it takes all its descendants with it.
"""

import gc
import os
import pickle
import resource
import signal
import socket
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NoReturn

from harness.emit import environment, wire
from harness.emit.worker.discovery import Loaded, discover, users_traceback
from harness.emit.worker.loop import Worker
from harness.emit.worker.trace import family_import
from harness.emit.worker.trace.watch import WATCH
from harness.emit.worker.versions import package_versions
from harness.errors import GoldenError
from harness.project.config import Project
from harness.subprocesses import kill_group

_PR_SET_CHILD_SUBREAPER = 36


def main(role: str, descriptor: str, project_file: str, folder: str) -> NoReturn:
    os.set_inheritable(int(descriptor), False)
    coordinator = wire.Wire(int(descriptor))
    project, watched_scratch, WATCH.strace_path, flavors, jobs = pickle.loads(Path(project_file).read_bytes())
    WATCH.common = f"{Path(project_file).with_name(environment.CACHES)}/"
    del sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # An abort must not drop a core into the checkout.
    signal.alarm(int(project.import_timeout) + 5)  # In case the coordinator is killed while an import hangs.
    try:
        catalog, families = discover(project, watched_scratch, Path(project_file).parent, flavors, jobs)
    except BaseException as error:
        message = str(error) if isinstance(error, GoldenError) else users_traceback(error)
        if role == "worker":
            sys.exit(message)
        coordinator.send(message)
        os._exit(1)
    signal.alarm(0)
    gc.freeze()  # Collections in a worker would otherwise touch, and so copy, every imported object.

    if role == "worker":
        Worker(project, families, Path(folder)).serve(coordinator)
    else:
        declared = {name: loaded.family for name, loaded in families.items()}
        coordinator.send((catalog, family_import.finish(project.root, declared) if WATCH.started else None))
        with WATCH.paused() if WATCH.started else nullcontext():  # Only a started watch resumes in a fork.
            WATCH.programs().save(Path(project_file).parent)
            _Launcher(project, project_file, families, coordinator).serve()
    os._exit(0)


class _Launcher:
    def __init__(
        self, project: Project, file: str, families: dict[str, Loaded], coordinator: wire.Wire
    ) -> None:
        self._project, self._file, self._families, self._coordinator = project, file, families, coordinator
        self._socket = socket.socket(fileno=os.dup(coordinator.fileno()))
        self._workers: set[int] = set()

    def serve(self) -> None:
        _adopt_orphans()
        with suppress(OSError):
            package_versions()  # Once, for all the workers.
        with suppress(EOFError, OSError):
            while True:
                request = self._coordinator.recv()
                self._coordinator.send(
                    self._start(request) if isinstance(request, Path) else self._reap(request)
                )
        for pid in list(self._workers):
            self._reap(pid)
        _kill_orphans()

    def _start(self, folder: Path) -> int:
        descriptors = socket.recv_fds(self._socket, 1, 1)[1]
        if not descriptors:
            raise EOFError
        descriptor = descriptors[0]
        pid = os.fork()
        if not pid:
            try:
                self._become_worker(descriptor, folder)
            finally:
                os._exit(0)
        with suppress(OSError):  # The child does so too; whichever comes first settles it.
            os.setpgid(pid, pid)
        os.close(descriptor)
        self._workers.add(pid)
        return pid

    def _become_worker(self, descriptor: int, folder: Path) -> None:
        os.setpgid(0, 0)
        self._socket.close()
        self._coordinator.close()
        with (folder / "log").open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        spawn = self._project.start_method == "spawn"
        environment.give_own_caches(folder.parent, folder, copy=not spawn)
        os.set_inheritable(descriptor, spawn)
        if spawn:
            argv = [sys.executable, str(wire.BOOT), "worker", str(descriptor), self._file, str(folder)]
            os.chdir(self._project.root)
            os.execv(sys.executable, argv)
        Worker(self._project, self._families, folder).serve(wire.Wire(descriptor))

    def _reap(self, pid: int) -> int:
        kill_group(pid)
        with suppress(OSError):  # An emitter may have left the group.
            os.kill(pid, signal.SIGKILL)
        self._workers.discard(pid)
        status = os.waitpid(pid, 0)[1]
        with suppress(ChildProcessError):
            while True:  # The rest of its group, which would otherwise pile up as zombies.
                os.waitpid(-pid, 0)
        return os.waitstatus_to_exitcode(status)


def _adopt_orphans() -> None:
    """Process groups miss a child that starts a session of its own. Linux can hand those to us."""
    if sys.platform == "linux":
        with suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _kill_orphans() -> None:
    with suppress(OSError):
        while orphans := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
            for pid in map(int, orphans):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
