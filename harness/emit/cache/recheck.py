"""Checking, in the coordinator, whether recorded facts still hold."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path

from harness.emit.cache import store
from harness.emit.cache.versions import Versions
from harness.emit.worker.trace import facts, uses
from harness.emit.worker.trace.facts import ABSENT, Facts
from harness.project.config import Project
lazy from harness.llvm.toolchains.compilers import Compilers

_SECOND = 1_000_000_000
TICK = _SECOND // 50  # By this much a file system's clock may lag.
_LARGEST_HASHED = 32 << 20  # Hashing Triton's library would add half a second to a cold check.


class Unsteady(Exception):
    """What a run used is not known for sure, or may not be what is there now. The message says why."""


class FileState:
    """The files as they are at one moment. Make another to look again."""

    def __init__(self, project: Project, hashes: dict[str, list[str]], since: int) -> None:
        """`hashes` has a signature and a digest by path, and grows. `since` is when the run started."""
        self._project, self._hashes, self._since = project, hashes, since
        self._listed = cache(facts.names)
        self._ask, self._difference = cache(self._ask_afresh), cache(self._difference_afresh)

    def change(self, kept: Mapping[str, str]) -> str:
        """In words, the first fact that no longer holds. Empty if all do."""
        for question, answer in kept.items():
            if how := self._difference(question, answer):
                return f"{self._subject(question)} {how}"
        return ""

    def settled(self, seen: Facts) -> Facts:
        """Converts what a run saw to the form that is stored. Raises Unsteady if any of it has changed."""
        kept, used = {}, defaultdict[str, int](int)
        # A folder's times come last, so that `--why` names the file that was added, if that was looked for.
        for question, answer in sorted(seen.items(), key=lambda fact: fact[0].startswith("times ")):
            kind, path = facts.split(question)
            if uses.is_code(kind):  # Each worker, and each batch, has its own answer for one file.
                used[path] |= uses.of(kind)
                kind, question = "file", f"file {path}"
            if kind == "inputs" and answer == ABSENT:
                raise Unsteady(f"{self._subject(question)} is empty")
            kept[question] = self._storable(question)
            is_signature = kind in ("file", "stat", "lstat", "times")
            # After hashing, so that an edit between the two shows.
            now = facts.signature(path) if kind == "file" else self._ask(question)
            if not (answer == now == self._ask(question)) or (is_signature and self._is_recent(answer)):
                raise Unsteady(f"{self._subject(question)} changed during the run, or just before")
        for path, use in used.items():
            if f"file {path}" not in seen and (version := _version(kept[f"file {path}"])):
                kept[uses.question(path, use)] = kept.pop(f"file {path}")
                self._versions.save(path, version)
        return kept

    def keep_only(self, groups: Iterable[Facts]) -> None:
        """Deletes the copies of source files that none of these facts needs."""
        answers = {answer for group in groups for each, answer in group.items() if uses.is_code(each)}
        self._versions.keep_only({*map(_version, answers)})

    @cached_property
    def _versions(self) -> Versions:
        return Versions(store.file_of(self._project).with_name("sources"))

    def _difference_afresh(self, question: str, answer: str) -> str:
        kind, path = facts.split(question)
        if (now := self._storable(f"file {path}" if uses.is_code(kind) else question)) == answer:
            return ""
        if answer.startswith(ABSENT) or now.startswith(ABSENT):
            return "is new" if answer.startswith(ABSENT) else "is gone"
        if uses.is_code(kind) and _version(now) and now.split()[1] == answer.split()[1]:  # The same mode.
            return self._versions.change(path, _version(answer), _version(now), uses.of(kind))
        return "changed"

    def _ask_afresh(self, question: str) -> str:
        if question.startswith("toolchain "):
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
        tick = 2 * _SECOND if changed and changed % _SECOND == 0 else TICK
        return changed is not None and changed + tick >= self._since

    def _subject(self, question: str) -> str:
        kind, path = facts.split(question)
        path = path.removeprefix(f"{self._project.root}/").removeprefix("./")
        return {
            "module": f"the module {path}",
            "inputs": f"the set of files that the input {path} names",
            "toolchain": f"the toolchain of {path}",
            **dict.fromkeys(("list", "packages", "scan", "families", "times"), f"the folder {path}"),
        }.get(kind, path)


def _version(answer: str) -> str:
    """The digest in the stored answer about a file. Empty if it was not hashed."""
    return answer.split()[0].removeprefix("sha256:") if answer.startswith("sha256:") else ""


def clock(folder: Path) -> int:
    """Now, by this machine or by the file system, which may be a server's, whichever is earlier."""
    now = time.time_ns()
    os.utime(folder)
    return min(now, folder.stat().st_ctime_ns)
