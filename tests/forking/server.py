"""`server.py ROLE` imports what the scripts of that role need, and forks one for each client.

A fork runs the real script, with the client's folder, environment and descriptors.
"""

import atexit
import fcntl
import gc
import importlib
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

from client import Fork

# What each role imports. For a command and the service, these come on top of the harness's own modules.
MODULES = {
    "launcher": "harness.emit.worker.launcher ctypes",
    "llvmlite": "llvmlite.binding json resource",
    "command": """alembic.command alembic.config concurrent.futures.process concurrent.futures.thread difflib
        encodings.idna encodings.utf_8_sig httpcore2 importlib.readers multiprocessing.popen_fork
        multiprocessing.synchronize numpy.ma sqlalchemy.dialects.sqlite sqlalchemy.orm sqlite3
        typer._adapters typer._click.decorators typer.main""",
    "service": """anyio._backends._asyncio psycopg sqlalchemy.dialects.postgresql uvicorn.lifespan.on
        uvicorn.loops.auto uvicorn.protocols.http.auto uvicorn.protocols.websockets.auto""",
}
# These run in other processes, or need an optional library.
NOT_IN_COMMANDS = ("sitecustomize", "pytest", "__main__", "gate.cluster")
OWN_PYTHONPATH = os.environ.get("PYTHONPATH")  # The launcher of another revision has a different one.


def own_modules(role):
    package = Path(importlib.import_module("harness").__file__).parent
    for path in sorted(package.rglob("*.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        is_wanted = name.startswith("harness.service") == (role == "service")
        if is_wanted and not any(word in name for word in NOT_IN_COMMANDS):
            yield name


def compile_templates():
    with suppress(Exception):  # The page that needs the template will report it.
        templates = sys.modules["harness.report.html.templates"]._environment()
        for name in templates.list_templates():
            templates.get_template(name)


@cache
def preload(role):
    is_command = role in ("command", "service")
    for name in [*(own_modules(role) if is_command else ()), *MODULES[role].split()]:
        with suppress(Exception):  # The script that needs the module will report it.
            importlib.import_module(name)
    if role == "service":
        compile_templates()
    if is_command:
        sys.modules["sqlalchemy.orm"].configure_mappers()
        gc.freeze()  # A collection would copy every page. A launcher searches its objects, so it must not.


def serve(dispatcher):
    clients = {}  # By the pid of their fork.
    ended, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if ended in select.select([dispatcher, ended], [], [])[0]:
            ended.recv(4096)
            report_exits(clients)
        elif handed_over := socket.recv_fds(dispatcher, 1, 1)[1]:
            with socket.socket(fileno=handed_over[0]) as channel, suppress(EOFError, ConnectionError):
                client = Connection(os.dup(channel.fileno()))
                argv, folder, environment, numbers, address = client.recv()
                descriptors = socket.recv_fds(channel, 1, len(numbers))[1]
                if argv[1:2] in (["serve"], ["admin"]):
                    preload("service")  # Only now, so that a run of a few tests need not wait for it.
                if not (pid := os.fork()):
                    try:
                        os.setsid()
                        client.send(os.getpid())
                        signal.set_wakeup_fd(-1)
                        for own in (dispatcher, ended, alarm, channel, client, *clients.values()):
                            own.close()
                        take_over(folder, environment, dict(zip(numbers, descriptors, strict=True)))
                        if address:
                            Fork.address, subprocess.Popen = address, Fork
                        os._exit(run(argv))
                    finally:
                        os._exit(125)
                clients[pid] = client
                for descriptor in descriptors:
                    os.close(descriptor)
        else:
            break
    for pid in clients:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


def report_exits(clients):
    while clients and (child := os.waitpid(-1, os.WNOHANG))[0]:
        with clients.pop(child[0]) as client, suppress(ConnectionError):
            client.send(child[1])


def take_over(folder, environment, descriptors):
    """`descriptors` maps each number that the script expects to the one that it has now."""
    moved = {
        number: fcntl.fcntl(now, fcntl.F_DUPFD, max(descriptors) + 1) for number, now in descriptors.items()
    }
    for now in descriptors.values():
        os.close(now)
    for number, now in moved.items():
        os.dup2(now, number)
        os.close(now)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    tempfile.tempdir = None
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.enable()


def run(argv):
    """Gives the exit status. Python's own exit would also free every module, which is slow in a fork."""
    status = 0
    try:
        del sys.path[0]
        if (folder := os.environ.get("PYTHONPATH")) != OWN_PYTHONPATH:
            sys.path.insert(0, folder)
            sys.modules.pop("sitecustomize", None)
            importlib.import_module("sitecustomize")
        sys.argv[:] = argv
        sys.path.insert(0, str(Path(argv[0]).parent))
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
    del sys.modules["client"]  # A project may have a module of that name.
    gc.disable()
    preload(sys.argv[1])
    gc.collect()
    serve(socket.socket(fileno=os.dup(0)))
    os._exit(0)
