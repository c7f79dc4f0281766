"""Checking, in the coordinator, whether recorded facts still hold."""

import os
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from harness.emit.worker.trace import facts
from harness.emit.worker.trace.facts import ABSENT, Facts
from harness.project.config import Project

_SECOND = 1_000_000_000
_LARGEST_HASHED = 32 << 20  # Hashing Triton's library would add half a second to a cold check.


class Unsteady(Exception):
    """What a run used is not known for sure, or may not be what is there now. The message says why."""


class FileState:
    """The files as they are at one moment. Make another to look again."""

    def __init__(self, project: Project, hashes: dict[str, list[str]], since: int) -> None:
        """`hashes` has a signature and a digest by path, and grows. `since` is when the run started."""
        self._project, self._hashes, self._since = project, hashes, since
        self._listed = cache(facts.names)
        self._ask = cache(self._ask_afresh)

    def change(self, kept: Mapping[str, str]) -> str:
        """In words, the first fact that no longer holds. Empty if all do."""
        for question, answer in kept.items():
            if (now := self._storable(question)) != answer:
                how = (
                    "is new"
                    if answer.startswith(ABSENT)
                    else "is gone"
                    if now.startswith(ABSENT)
                    else "changed"
                )
                return f"{self._subject(question)} {how}"
        return ""

    def settled(self, seen: Facts) -> Facts:
        """Converts what a run saw to the form that is stored. Raises Unsteady if any of it has changed."""
        kept = {}
        for question, answer in seen.items():
            kind, path = facts.split(question)
            if kind == "inputs" and answer == ABSENT:
                raise Unsteady(f"{self._subject(question)} is empty")
            kept[question] = self._storable(question)
            is_signature = kind in ("file", "stat", "lstat")
            # After hashing, so that an edit between the two shows.
            now = facts.signature(path) if kind == "file" else self._ask(question)
            if not (answer == now == self._ask(question)) or (is_signature and self._is_recent(answer)):
                raise Unsteady(f"{self._subject(question)} changed during the run, or just before")
        return kept

    def _ask_afresh(self, question: str) -> str:
        if question.startswith("toolchain "):
            from harness.llvm.toolchains.compilers import Compilers

            with Compilers(self._project.llvm) as compilers:
                return compilers.identity(facts.split(question)[1])
        return facts.ask(question, self._listed)

    def _storable(self, question: str) -> str:
        """The answer as it is stored. For a file that Python read it is a hash, so a touch is no change."""
        answer = self._ask(question)
        if not question.startswith("file ") or facts.changed_at(answer) is None:
            return answer
        if int(answer.split()[2]) > _LARGEST_HASHED:
            return answer
        path = facts.split(question)[1]
        known = self._hashes.get(path)
        if not known or known[0] != answer:
            known = [answer, f"{facts.content(path)} {answer.rpartition(' ')[2]}"]
            if not self._is_recent(answer) and facts.signature(path) == answer:
                self._hashes[path] = known
        return known[1]

    def _is_recent(self, signature: str) -> bool:
        """Whether a second edit could have had the same timestamp, or come after the file was read."""
        changed = facts.changed_at(signature)
        tick = 2 * _SECOND if changed and changed % _SECOND == 0 else _SECOND // 50
        return changed is not None and changed + tick >= self._since

    def _subject(self, question: str) -> str:
        kind, path = facts.split(question)
        path = path.removeprefix(f"{self._project.root}/").removeprefix("./")
        return {
            "module": f"the module {path}",
            "inputs": f"the set of files that the input {path} names",
            "toolchain": f"the toolchain of {path}",
            **dict.fromkeys(("list", "scan", "families"), f"the folder {path}"),
        }.get(kind, path)


def clock(folder: Path) -> int:
    """Now, by this machine or by the file system, which may be a server's, whichever is earlier."""
    now = time.time_ns()
    os.utime(folder)
    return min(now, folder.stat().st_ctime_ns)
