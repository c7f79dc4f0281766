"""A `Popen` that forks the harness's own scripts from preloaded servers, which saves their imports.

pytest uses it for commands, and a forked command uses it for its launchers and LLVM servers.
A benchmark's script can be forked like a command, and then forks the commands that it times.
Anything else, or anything that Python would start up differently, is started as usual.
"""

import os
import shutil
import socket
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path

BIN = Path(sys.executable).parent
COMMANDS = [str(BIN / name) for name in ("check-golden", "golden", "rebless")]
BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
# What the harness gives its own scripts. Any other would come from one test, and is not worth a server.
USUAL = """LANG LC_ALL LD_LIBRARY_PATH PYTHONDONTWRITEBYTECODE PYTHONFAULTHANDLER PYTHONHASHSEED
    PYTHONUNBUFFERED PYTHONUTF8""".split()


def read_at_start(environment):
    """The variables that a fork is too late to take up. Each set of them needs a server of its own."""
    prefixes = ("PYTHON", "LANG", "LC_", "LD_")
    return {name: value for name, value in environment.items() if name.startswith(prefixes)}


def is_benchmark(argv):
    return argv[0] == sys.executable and len(argv) > 1 and Path(argv[1]).parent == BENCHMARKS


def _role(argv):
    if argv[0] in COMMANDS or is_benchmark(argv):
        return "command"
    if argv[0] == sys.executable and len(argv) > 2:
        for script, role in (("emit/worker/boot.py", "launcher"), ("toolchains/server.py", "llvmlite")):
            if argv[1].endswith(script) and argv[2] == role:
                return role
    return None


class Fork(subprocess.Popen):
    """The server is the parent, so the exit status comes over a connection. A fork leads its own session."""

    address = None  # Of the dispatcher.
    _server = None

    def __init__(self, args, *others, forks_too=True, **options):
        self._forks_too = forks_too
        super().__init__(args, *others, **options)

    def _execute_child(self, *given):
        args, _, before_exec, _, passed, folder, environment, _, _, shell, *pipes = given[:16]
        argv = [] if shell or isinstance(args, str | bytes | os.PathLike) else list(map(os.fsdecode, args))
        environment = os.environ if environment is None else environment
        environment = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
        if argv and str(BIN / argv[0]) in COMMANDS:
            argv[0] = shutil.which(argv[0], path=environment.get("PATH")) or argv[0]
        variables = read_at_start(environment)
        role = argv and _role(argv)
        if role == "launcher" and Path(variables.get("PYTHONPATH", "/"), "relocation.json").exists():
            del variables["PYTHONPATH"]  # It is for another revision, and the fork will take it up.
        if not role or before_exec or (role != "command" and variables.keys() - USUAL):
            return super()._execute_child(*given)
        streams = {0: pipes[0], 1: pipes[3], 2: pipes[5]}
        descriptors = {n: n if own == -1 else own for n, own in streams.items()} | {n: n for n in passed}
        argv = argv[1:] if argv[0] == sys.executable else argv
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect(self.address)
            self._server = Connection(os.dup(channel.fileno()))
            self._server.send((role, tuple(sorted(variables.items()))))
            address = self.address if self._forks_too and role == "command" else None
            self._server.send((argv, folder or Path.cwd(), environment, list(descriptors), address))
            socket.send_fds(channel, [b"."], list(descriptors.values()))
        self._close_pipe_fds(*pipes)
        self.pid, self._child_created = self._server.recv(), True
        return None

    def _try_wait(self, flags):
        if not self._server:
            return super()._try_wait(flags)
        if flags & os.WNOHANG and not self._server.poll():
            return 0, 0
        with self._server:
            return self.pid, self._server.recv()

    def _internal_poll(self, **options):
        if not self._server:
            return super()._internal_poll(**options)
        if self._waitpid_lock.acquire(blocking=False):
            try:
                if self.returncode is None and self._server.poll():
                    self._handle_exitstatus(self._try_wait(0)[1])
            finally:
                self._waitpid_lock.release()
        return self.returncode
