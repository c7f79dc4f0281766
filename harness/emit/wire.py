"""Connections between the coordinator and its processes, which may be other versions of Python."""

import socket
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    Wire: TypeAlias = Connection[Any, Any]
else:
    Wire = Connection

BOOT = Path(__file__).parent / "worker" / "boot.py"


def _path(text: str) -> Path:
    return Path(text)


# A path pickles under a private module name that differs between versions.
ForkingPickler.register(type(BOOT), lambda path: (_path, (str(path),)))


def dumps(message: object) -> bytes:
    return bytes(ForkingPickler.dumps(message, 5))


def pair() -> tuple[Wire, socket.socket]:
    """Our end, and the end to hand to another process."""
    ours, theirs = socket.socketpair()
    return Wire(ours.detach()), theirs
