"""Starts the harness's commands as forks of `fork_server.py`, which saves their imports."""

import atexit
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

BIN = Path(sys.executable).parent
COMMANDS = ("check-golden", "golden", "rebless")
# The cache keeps nothing that rests on a file edited in the last 20 ms. No real command starts so soon.
START_UP = 0.025


def read_at_start(environment):
    """The variables that a fork is too late to take up."""
    prefixes = ("PYTHON", "LANG", "LC_", "LD_")
    return {name: value for name, value in environment.items() if name.startswith(prefixes)}


class ForkServer:
    def __init__(self, environment):
        self._channel, theirs = socket.socketpair()
        self._requests, self._lock = Connection(os.dup(self._channel.fileno())), threading.Lock()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("fork_server.py"), str(theirs.fileno())],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        atexit.register(self._stop)

    def ask(self, *request, streams=()):
        with self._lock:
            self._requests.send(request)
            if streams:
                socket.send_fds(self._channel, [b"."], streams)
            return self._requests.recv()

    def _stop(self):
        self._requests.close()
        self._channel.close()
        self._process.wait()


@cache
def _server(variables):
    return ForkServer(dict(variables))


class Fork:
    """The part of `subprocess.Popen` that tests use. The command leads a session of its own."""

    def __init__(self, argv, folder, environment, stderr=None):
        self.args, self.returncode = argv, None
        self._server = _server(frozenset(read_at_start(environment).items()))
        self.stdout, out = _pipe()
        self.stderr, err = (None, os.dup(stderr.fileno())) if stderr else _pipe()
        streams = [os.open(os.devnull, os.O_RDWR), out, err]
        words = [str(BIN / argv[0]), *map(os.fspath, argv[1:])]
        variables = {name: os.fspath(value) for name, value in environment.items()}
        time.sleep(START_UP)
        try:
            self.pid = self._server.ask("start", words, folder, variables, streams=streams)
        finally:
            for stream in streams:
                os.close(stream)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pipe in filter(None, (self.stdout, self.stderr)):
            pipe.close()
        self.wait()

    def poll(self):
        if self.returncode is None:
            self.returncode = self._server.ask("poll", self.pid)
        return self.returncode

    def wait(self, timeout=300):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.002)
        return self.returncode

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)

    def communicate(self, timeout=300):
        deadline, chunks = time.monotonic() + timeout, {self.stdout: [], self.stderr: []}
        with selectors.DefaultSelector() as pipes:
            for pipe in filter(None, chunks):
                pipes.register(pipe, selectors.EVENT_READ)
            while pipes.get_map():
                if not (ready := pipes.select(deadline - time.monotonic())):
                    raise subprocess.TimeoutExpired(self.args, timeout)
                for key, _ in ready:
                    chunks[key.fileobj].append(data := os.read(key.fd, 1 << 16))
                    if not data:
                        pipes.unregister(key.fileobj)
        self.wait(timeout)
        texts = [b"".join(parts).decode() for parts in chunks.values()]
        return [text.replace("\r\n", "\n").replace("\r", "\n") for text in texts]  # As Popen does.


def _pipe():
    ours, theirs = os.pipe()
    return os.fdopen(ours), theirs
