"""A thread of pytest that starts each fork server on first use, and hands it its clients."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

from .client import BIN, COMMANDS

STARTED = ExitStack()  # Closing it ends the servers, and any fork that is still running.


@cache
def address():
    folder = STARTED.enter_context(tempfile.TemporaryDirectory(prefix="forks-"))
    listener = socket.create_server(path := f"{folder}/socket", family=socket.AF_UNIX)
    threading.Thread(target=_dispatch, args=(listener,), daemon=True).start()
    return path


def _dispatch(listener):
    while True:
        client = listener.accept()[0]
        with client, Connection(os.dup(client.fileno())) as messages, suppress(EOFError, ConnectionError):
            socket.send_fds(_server(*messages.recv()), [b"."], [client.fileno()])


@cache
def _server(role, variables):
    ours, theirs = socket.socketpair()
    with theirs:
        # Its streams must not be files: the forks keep its `sys.stdout`, which would try to seek.
        process = subprocess.Popen(
            [_python(), Path(__file__).with_name("server.py"), role],
            env=dict(variables),
            stdin=theirs,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
    STARTED.callback(_stop, process, ours)
    return ours


def _python():
    """As the commands spell it, since the cache tells `python` from `python3`."""
    named = Path(COMMANDS[0]).read_text().partition("\n")[0].removeprefix("#!")
    return named if Path(named).parent == BIN else sys.executable


def _stop(process, channel):
    channel.shutdown(socket.SHUT_RDWR)
    sys.stderr.write(process.communicate()[0])
