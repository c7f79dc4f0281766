"""`[[indexed]]`: a folder of emitters that follow rocKE's protocol. docs/rocke.md describes it."""

import bisect
import glob
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from harness import ids
from harness.emitter import Case, Refused
from harness.errors import GoldenError, nearest
from harness.functions import resolved
from harness.outcomes import decoded
from harness.project.declare import Family, declare
from harness.project.found import replies
from harness.project.found.locating import FamilySearch, matches
from harness.project.found.neighbours import beside
from harness.project.found.replies import END, Ask, Reply
from harness.subprocesses import ending
from harness.wording import listed

PROTOCOL = "indexed"
MAX_INDICES = 1 << 16
OWN_IR = ".ir"
"""Ends the name of the family that pins an emitter's own IR, which is the same for every flavor."""

_FUNCTION = re.compile(r"[\w.]+:[\w.]+")  # Not an arch with a feature, such as `gfx90a:xnack+`.
_ARCH = re.compile(r"\w[-\w.:+]{0,99}", re.ASCII)


@dataclass(frozen=True)
class Indexed:
    where: str
    emitters: str
    native: str | None  # A glob with `{family}`. By default, a twin is beside its source.
    refusals: tuple[str, ...]
    canonicalizer: str | None
    arch: str | None  # One arch, or `module:function`.
    arch_pattern: str | None
    kinds: Mapping[str, str]  # By family.
    options: Mapping[str, Any]

    def scripts(self, root: Path) -> list[tuple[str, Path]]:
        """Each emitter, with its family's name."""
        return [(path.stem.removesuffix("_emit"), path) for path in matches(root, self.emitters, self.where)]

    def families(self, search: FamilySearch) -> list[Family]:
        scripts = self.scripts(search.root)
        if not scripts:
            raise GoldenError(f"{self.where}: {self.emitters!r} matches no emitter. Fix `emitters`.")
        for name in self.kinds.keys() - dict(scripts).keys():
            hint = nearest(name, list(dict(scripts)))
            raise GoldenError(f"{self.where}: `kinds` names {name!r}, which is none of its emitters. {hint}")
        sys.path += {str(script.parent): None for _, script in scripts}
        return [family for name, script in scripts for family in self._families(name, script, search)]

    def _families(self, name: str, script: Path, search: FamilySearch) -> Iterator[Family]:
        where, module = f"{self.where}, {script.name}", replies.imported(script)
        ask = partial(replies.call, module, self.refusals, search.limit)
        count = _count(partial(_is_absent, ask, "ll", search.timeout), search)
        if count == MAX_INDICES:
            raise GoldenError(f"{where}: no index gives `{END}`. Run it by hand to see why.")
        if not count:
            raise GoldenError(
                f"{where}: it has no index 0 in mode ll. Fix it, or leave it out of `emitters`."
            )
        shared = {**self.options, "params": {"index": range(count)}}

        # A native twin that was not built is still an engine, so that parity fails.
        twins = self._twins(name, script, search.root)
        has_twin = script.with_suffix(".c").exists() or twins[0].is_file()
        engines = {"native": partial(_native, twins, count, search.limit)} if has_twin else {}
        options: dict[str, Any] = {"name": name, "axes": ["flavor"], "compare": "exact", "engines": engines}
        if name in self.kinds:
            options |= {"kind": self.kinds[name], "triple": None}
        family = declare(partial(_emit, ask, "ll", self.refusals), where, shared | options)
        archs = self._archs(name, module, ask, count, search, where)
        yield replace(family, protocol=PROTOCOL, own_archs=archs)

        if self.canonicalizer and not search.in_child(partial(_is_absent, ask, "ir", search.timeout, 0)):
            options = {"name": name + OWN_IR, "axes": [], "compare": "canonical", "kind": "text"}
            own = {"canonicalizer": self.canonicalizer, "invariants": (), "launch": None, "triple": None}
            yield replace(
                declare(partial(_emit, ask, "ir", self.refusals), where, shared | options | own),
                protocol=PROTOCOL,
            )

    def _twins(self, name: str, script: Path, root: Path) -> list[Path]:
        """The built programs that may be the twin. If there is none, the path at which one is missing."""
        if self.native:
            folder, patterns = (
                root,
                [re.sub(r"\{family\}|\{name\}", name, self.native).replace("{hash}", "*")],
            )
        else:
            folder, patterns = script.parent, [glob.escape(script.stem) + end for end in ("", "_c_*")]
        found = [folder / path for each in patterns for path in glob.glob(each, root_dir=folder)]  # noqa: PTH207
        programs = sorted(path for path in found if path.is_file() and os.access(path, os.X_OK))
        return programs or [folder / patterns[0]]

    def _archs(
        self, name: str, module: ModuleType, ask: Ask, count: int, search: FamilySearch, where: str
    ) -> dict[str, str] | None:
        """The arch of each index that has one, by its label."""
        fixed = _matched(self.arch_pattern, name) if self.arch_pattern else self.arch
        if self.arch and _FUNCTION.fullmatch(self.arch):
            asked = partial(_asked, resolved(self.arch), module, self.refusals, search.timeout)
            archs = _for_each(asked, count, search)
        elif fixed:
            archs = [fixed] * count
        elif self.arch_pattern:
            archs = _for_each(partial(_in_output, self.arch_pattern, ask, search.timeout), count, search)
        else:
            return None
        for index, arch in enumerate(archs):
            if arch is not None and not _ARCH.fullmatch(arch):
                raise GoldenError(
                    f"{where}: the arch of index {index} is no name such as gfx942, but: {arch:.200}. "
                    f"Fix `{'arch' if self.arch else 'arch_pattern'}`."
                )
        return {ids.params_label({"index": index}): arch for index, arch in enumerate(archs) if arch}


def _matched(pattern: str, text: str) -> str | None:
    """The pattern's first group, or else the whole match."""
    found = re.search(pattern, text, re.MULTILINE)
    return found and found[min(found.re.groups, 1)]


def _in_output(pattern: str, ask: Ask, timeout: float, index: int) -> str | None:
    reply = _probed(ask, "ll", timeout, index)
    return _matched(pattern, decoded(reply.output)) if reply else None


def _asked(
    function: Callable[..., Any], module: ModuleType, refusals: tuple[str, ...], timeout: float, index: int
) -> str | None:
    """What the function gives for an index. A fault comes back in words, which are no arch."""
    signal.alarm(int(timeout) + 1)
    try:
        with beside(Path(str(module.__file__))):
            arch = function(module, index)
    except (Exception, SystemExit) as error:
        is_refusal = isinstance(error, Exception) and replies.refusing_type(error, refusals)
        return None if is_refusal else f"it raised {type(error).__name__}: {error}"
    return arch if isinstance(arch, str | None) else f"it returned {arch!r}"


def _for_each(work: Callable[[int], str | None], count: int, search: FamilySearch) -> list[str | None]:
    """In one child. If that crashes or hangs, each index gets its own, so that only one is lost."""
    together = search.in_child(lambda: [work(index) for index in range(count)])
    return together or [search.in_child(partial(work, index)) for index in range(count)]


def _emit(ask: Ask, mode: str, refusals: tuple[str, ...], case: Case) -> bytes:
    reply = ask(case.params["index"], mode)
    if reply.may_refuse and reply.complaint.partition(":")[0].rpartition(".")[2] in refusals:
        raise Refused(reply.complaint)
    if reply.status:
        raise GoldenError(f"the emitter {ending(reply.status)}: {reply.complaint}")
    return reply.output


def _native(twins: list[Path], count: int, limit: int, case: Case) -> bytes:
    program, index = twins[0], case.params["index"]
    if len(twins) > 1:
        names = listed([os.path.relpath(each) for each in twins])
        raise GoldenError(f"the twin could be any of {names}. Delete the older builds, or narrow `native`.")
    if index == count - 1 and not replies.run(program, limit, count).is_past_the_end:
        raise GoldenError(f"{program.name} has an index {count}, which the reference lacks.")
    reply = replies.run(program, limit, index)
    if reply.may_refuse:
        raise Refused(reply.complaint or "no reason given")
    if reply.status:
        raise GoldenError(f"{program.name} {ending(reply.status)}: {reply.complaint}")
    return reply.output


def _probed(ask: Ask, mode: str, timeout: float, index: int) -> Reply | None:
    """For a child process, which the alarm ends if the emitter hangs."""
    signal.alarm(int(timeout) + 1)
    try:
        return ask(index, mode)
    except Exception:  # A bug at this index, which its case will report.
        return None


def _is_absent(ask: Ask, mode: str, timeout: float, index: int) -> bool:
    reply = _probed(ask, mode, timeout, index)
    return bool(reply and (reply.is_past_the_end or reply.lacks_the_mode))


def _count(is_absent: Callable[[int], bool], search: FamilySearch) -> int:
    """Counts the indices by bisection. It starts from above, since absent indices are quick to ask."""

    def bisected(probe: Callable[[int], bool]) -> int:
        return bisect.bisect_left(range(MAX_INDICES), True, key=probe)

    found = search.in_child(partial(bisected, is_absent))
    return (
        bisected(lambda index: bool(search.in_child(partial(is_absent, index)))) if found is None else found
    )
