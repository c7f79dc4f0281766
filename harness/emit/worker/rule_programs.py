"""Which of the checkout's files the programs of a rule have read, where strace can tell."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.emit.worker.trace.watch import WATCH


class RulePrograms:
    def __init__(self, checkout: Path, scratch: Path) -> None:
        self._checkout, self._scratch = checkout, scratch
        self.is_following = False

    def follow(self) -> None:
        """Call it before a rule starts a program."""
        if not self.is_following:
            self.is_following = True
            WATCH.follow_programs(str(self._scratch))
            self.forget()

    def forget(self) -> None:
        """What was read until now is the emitter's business."""
        if self.is_following:
            WATCH.programs().read.clear()

    def files(self) -> Iterator[Path]:
        """Those read since `forget`. A program's libraries and installation count with it, by name."""
        started, checkout = WATCH.programs(), self._checkout.resolve()
        inside = {path for name in started.read if (path := _source(name).resolve()).is_relative_to(checkout)}
        if not inside:
            return
        tools = [each for each in map(_installation, started.programs) if not checkout.is_relative_to(each)]
        for path in inside:
            if ".so" not in path.suffixes and not any(map(path.is_relative_to, [*tools, checkout / ".git"])):
                yield path


def _source(name: str) -> Path:
    with suppress(ValueError):
        if name.endswith(".pyc"):
            name = importlib.util.source_from_cache(name)
    return Path(name)


def _installation(program: str) -> Path:
    """As `.venv` for `.venv/bin/python`. A script, or a program outside `bin`, has none but the root."""
    folder = Path(program).parent.resolve()
    with suppress(OSError), open(program, "rb") as file:  # noqa: PTH123
        if folder.name == "bin" and file.read(2) != b"#!":
            return folder.parent
    return Path(os.sep)
