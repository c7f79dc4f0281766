"""The coordinator's handles on a launcher and on its workers."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections import deque
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.emit import environment, wire
from harness.emit.protocol import Catalog, Mode, Task, Watching
from harness.emit.worker.answers import PROGRESS
from harness.emit.worker.trace.facts import Imports
from harness.errors import GoldenError
from harness.project.config import Flavor, Project
from harness.subprocesses import ending, kill_group, tail


class Assignment(NamedTuple):
    """What one worker serves for its whole life: one family, in one interpreter."""

    launcher: LauncherHandle
    family: str


class WorkerHandle:
    def __init__(self, assignment: Assignment, pid: int, connection: wire.Wire, folder: Path) -> None:
        self.assignment, self.pid, self.connection, self._folder = assignment, pid, connection, folder
        self.family = assignment.launcher.catalog.families[assignment.family]
        self.log = folder / "log"
        self.tasks: deque[Task] = deque()  # Sent and unanswered.
        self.answered, self.deadline = 0, 0.0

    def send_batch(self, mode: Mode) -> None:
        with suppress(OSError):  # If it has died, the next read finds that out.
            self.connection.send((list(self.tasks), mode))

    def take_task_under_way(self) -> Task:
        """Once the worker has stopped. It may have held back the answers to those before."""
        number = 0
        with suppress(OSError, ValueError):
            number = max(0, int((self._folder / PROGRESS).read_bytes()) - self.answered)
        task = self.tasks[number]
        del self.tasks[number]
        return task

    def dump_stack(self) -> None:
        with suppress(OSError):
            os.kill(self.pid, signal.SIGUSR1)
            self.connection.poll(0.5)

    def stop(self) -> int:
        """Kills the worker and what it started, and gives its exit status."""
        status = self.assignment.launcher.ask(self.pid)
        self.connection.close()
        return status

    def release_folder(self) -> None:
        """Removing a folder waits for the disk, so one with nothing in it goes to the next worker."""
        caches = self._folder / environment.CACHES
        with suppress(OSError):
            is_bare = {each.name for each in self._folder.iterdir()} == {"log", PROGRESS, caches.name}
            if is_bare and environment.are_empty(caches):
                self.assignment.launcher.spare_folders.append(self._folder)
                return
        shutil.rmtree(caches, ignore_errors=True)


class LauncherHandle:
    """Flavors with the same interpreter and environment share one."""

    def __init__(
        self,
        project: Project,
        name: str,
        flavor: Flavor,
        scratch: Path,
        hash_seed: int,
        watching: Watching,
        jobs: int,
    ) -> None:
        self.flavor = flavor
        self._project, self._name = project, name
        self._folder = Path(tempfile.mkdtemp(prefix="", dir=scratch))
        self._log = self._folder / "log"
        self._imported = False
        self.spare_folders: list[Path] = []
        self.imports: Imports | None = None  # Set with the catalog, if the launcher is watching.
        project_file = self._folder / "project"
        watched = None if watching is Watching.NOTHING else scratch
        strace_path = os.environ.get("PATH", os.defpath) if watching is Watching.EVERYTHING else None
        served = tuple(other for other, each in project.flavors.items() if each == flavor)
        project_file.write_bytes(wire.dumps((project, watched, strace_path, served, jobs)))
        self._connection, theirs = wire.pair()
        argv = [flavor.python, str(wire.BOOT), "launcher", str(theirs.fileno()), str(project_file), ""]
        with theirs, self._log.open("ab") as log:
            try:
                self._process = subprocess.Popen(
                    argv,
                    cwd=project.root,
                    env=environment.prepare(project, flavor, self._folder, hash_seed),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is the coordinator's to handle.
                )
            except OSError as error:
                raise GoldenError(
                    f"cannot run {flavor.python}, the interpreter of flavor {name}: {error.strerror}. "
                    "Create it, or fix `python` in golden.toml."
                ) from None

    @cached_property
    def catalog(self) -> Catalog:
        limit = self._project.import_timeout
        try:
            if not self._connection.poll(limit):
                raise self._lost(f"did not finish importing the families in {limit:g} s")
            answer = self._connection.recv()
        except EOFError, OSError:
            raise self._lost(f"{ending(self._process.wait())} while it imported the families") from None
        if isinstance(answer, str):
            raise GoldenError(answer.replace(f"{self._project.root}/", ""))
        self._imported = True
        catalog: Catalog = answer[0]
        self.imports = answer[1]
        if self.imports and not self._is_python(self.imports.interpreter):
            self.imports.shared.unseen = (
                f"goes through {self.flavor.python}, which cannot be watched. "
                "Give `python` the interpreter itself, and `env` its variables"
            )
        return catalog

    def _is_python(self, interpreter: str) -> bool:
        """Whether the flavor names the interpreter, and not a script or a shim that starts it."""
        named = shutil.which(self.flavor.python, path=self.flavor.env.get("PATH"))
        return named is not None and os.path.realpath(named) == os.path.realpath(interpreter)

    def start_worker(self, family: str) -> WorkerHandle:
        folder = self._folder / os.urandom(6).hex()
        if self.spare_folders:
            self.spare_folders.pop().rename(folder)
        else:
            folder.mkdir()
        for name in ("log", PROGRESS):
            (folder / name).unlink(missing_ok=True)
            (folder / name).touch()
        connection, theirs = wire.pair()
        with theirs:
            return WorkerHandle(Assignment(self, family), self.ask(folder, theirs), connection, folder)

    def ask(self, request: Path | int, handed_over: socket.socket | None = None) -> int:
        try:
            self._connection.send(request)
            if handed_over:
                with socket.socket(fileno=os.dup(self._connection.fileno())) as channel:
                    socket.send_fds(channel, [b"."], [handed_over.fileno()])
            return int(self._connection.recv())
        except EOFError, OSError:
            raise self._lost(f"{ending(self._process.wait())} during the run") from None

    def hang_up(self) -> None:
        self._connection.close()

    def wait(self) -> None:
        """After `hang_up`, the launcher ends its workers and exits. One still importing is killed."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10 if self._imported else 0)
        kill_group(self._process.pid)
        self._process.wait()

    def _lost(self, how: str) -> GoldenError:
        who = "Python" if self._name == "-" else f"the Python of flavor {self._name}"
        return GoldenError(f"{who} {how}, so nothing was compared.\n\n{tail(self._log)}".strip())
