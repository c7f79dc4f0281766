"""A process that imports the harness once, and forks a command on each request from `forking.py`.

Imports are most of what a short command costs. A fork runs the installed script, with its own
folder, environment, streams and session, and ends as the interpreter would.
"""

import atexit
import gc
import importlib
import os
import runpy
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

PACKAGE = Path(importlib.import_module("harness").__file__).parent
# Libraries that the harness, or another library, imports only when it needs them.
LATE = """alembic.command alembic.config concurrent.futures.process concurrent.futures.thread difflib
    httpcore sqlalchemy.dialects.sqlite sqlite3 typer.main"""
LATE_IN_SERVICE = """anyio._backends._asyncio psycopg sqlalchemy.dialects.postgresql uvicorn.lifespan.on
    uvicorn.loops.auto uvicorn.protocols.http.auto uvicorn.protocols.websockets.auto"""
# These run in other processes, or need an optional library.
NOT_IN_COMMANDS = ("sitecustomize", "pytest", "__main__", "gate.cluster", "lanes")


@cache
def preload(service):
    """The service loads on first use, so that a run of a few tests need not wait for it."""
    paths = sorted(path.relative_to(PACKAGE.parent).with_suffix("") for path in PACKAGE.rglob("*.py"))
    names = [".".join(path.parts).removesuffix(".__init__") for path in paths]
    names = [name for name in names if name.startswith("harness.service") == service]
    for name in names + (LATE_IN_SERVICE if service else LATE).split():
        if not any(word in name for word in NOT_IN_COMMANDS):
            with suppress(Exception):  # The command that needs the module will report it.
                importlib.import_module(name)
    gc.freeze()  # A collection in a fork would otherwise copy every page.


def serve(channel):
    running = set()
    requests = Connection(os.dup(channel.fileno()))
    with suppress(EOFError, ConnectionError):
        while True:
            match requests.recv():
                case "start", argv, folder, environment:
                    streams = socket.recv_fds(channel, 1, 3)[1]
                    preload(False)
                    if argv[1:2] in (["serve"], ["admin"]):
                        preload(True)
                    if not (pid := os.fork()):
                        requests.close()
                        channel.close()
                        become(folder, environment, streams)
                        os._exit(run(argv))
                    for stream in streams:
                        os.close(stream)
                    running.add(pid)
                    requests.send(pid)
                case "poll", pid:
                    ended, status = os.waitpid(pid, os.WNOHANG)
                    running.discard(ended)
                    requests.send(os.waitstatus_to_exitcode(status) if ended else None)
    for pid in running:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


def become(folder, environment, streams):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The old objects remember whether their descriptors could seek.
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    gc.enable()


def run(argv):
    """Gives the exit status. Python's own exit would also free every module, which is slow in a fork."""
    sys.argv[:], sys.path[0] = argv, str(Path(argv[0]).parent)
    status = 0
    try:
        runpy.run_path(argv[0], run_name="__main__")
    except SystemExit as ending:
        status = ending.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        sys.excepthook(*sys.exc_info())
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        return 120
    return status


if __name__ == "__main__":
    gc.disable()
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
