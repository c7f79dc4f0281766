"""Finds the waits, cache operations and scopes that new AMDGPU assembly has lost.

LLVM moves and splits waits whenever it schedules differently, so their number says nothing. What counts is
whether an access can still be in flight where other waves may rely on it, such as at a barrier.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.llvm.targets.amdgpu import listing
from harness.llvm.targets.amdgpu.listing import Label, MachineInstruction
from harness.wording import counted

_Code = Sequence[Label | MachineInstruction]

_MEMORY = r"(?:global|t?buffer|flat|scratch|image)_"
_BARRIER = r"s_barrier(?:_signal\w*)?(?: |$)"
_WRITE_BACK = r"buffer_wbl2|global_wb"
_INVALIDATE = r"buffer_inv|buffer_gl\d_inv|global_inv|buffer_wbinv"
_STORE = rf"{_MEMORY}(?:store|atomic)"
_COPY_TO_LDS = r"global_load_lds|buffer_load.* lds\b"
_SCOPES = ("wave", "workgroup", "device", "system")
_QUEUE = (1 << 64) - 1


class _Rule(NamedTuple):
    """One counter of operations in flight, and the places where some of those must have finished."""

    what: str
    counts: str  # The instructions that the counter counts, as a pattern.
    watched: str  # Those of them that other waves rely on.
    place: str
    places: str
    waits: str  # The instructions that wait on the counter. Its group is how many may stay in flight.
    is_pipelined: bool = False  # Whether kernels leave some in flight on purpose.


_NUMBER = r"(0x[0-9a-f]+|\d+)"
_ALL = r"s_waitcnt (0)$"
_LDS_WAITS = (
    rf"{_ALL}|s_waitcnt .*lgkmcnt\((\d+)\)|s_waitcnt_lgkmcnt \w+, {_NUMBER}|s_wait_\w*dscnt {_NUMBER}"
)
_LOAD_WAITS = rf"{_ALL}|s_waitcnt .*vmcnt\((\d+)\)|s_wait_loadcnt\w* {_NUMBER}"
# Before gfx10 stores share the loads' counter, and need no wait before a barrier.
_STORE_WAITS = rf"s_waitcnt_vscnt \w+, {_NUMBER}|s_wait_storecnt\w* {_NUMBER}"
_LDS_WRITE = r"ds_(?!read|load|b?permute|swizzle|nop)"
_ATOMIC = rf"{_MEMORY}atomic"
_RULES = (
    _Rule("an LDS write", "ds_", _LDS_WRITE, "a barrier", _BARRIER, _LDS_WAITS),
    _Rule("a store", _STORE, rf"{_MEMORY}store", "a barrier", _BARRIER, _STORE_WAITS),
    _Rule("a store", _STORE, rf"{_MEMORY}store", "an atomic", _ATOMIC, _STORE_WAITS),
    _Rule("a cache write-back", _WRITE_BACK, _WRITE_BACK, "a store", _STORE, f"{_LOAD_WAITS}|{_STORE_WAITS}"),
    _Rule(
        "a copy to LDS",
        f"{_MEMORY}(?:load|store|atomic)",
        _COPY_TO_LDS,
        "a barrier",
        _BARRIER,
        _LOAD_WAITS,
        True,
    ),
    *(
        _Rule("a copy to LDS", counts, counts, "a barrier", _BARRIER, rf"s_wait_{counter} {_NUMBER}", True)
        for counts, counter in ((r"\w+_async_", "asynccnt"), ("tensor_", "tensorcnt"))
    ),
)
_ANY_SIGN = re.compile(r"s_barrier|_atomic|_wb|_inv| sc1|scope:")


def weakened(old: str, new: str) -> Iterator[str]:
    if not _ANY_SIGN.search(old):
        return
    before, after = list(listing.statements(old)), list(listing.statements(new))
    for rule in _RULES:
        if re.search(rule.watched, old) and (words := _lost_wait(rule, before, after)):
            yield words
    for what, pattern in (
        ("cache write-backs", _WRITE_BACK),
        ("cache invalidations", _INVALIDATE),
        ("atomics", _ATOMIC),
        ("loads", rf"{_MEMORY}load"),
        ("stores", rf"{_MEMORY}store"),
    ):
        was, now = _scopes(pattern, before), _scopes(pattern, after)
        if not (was and now):
            continue
        # Unrolling and vectorizing change how many there are. With equal numbers, each one can be compared.
        pairs = zip(was, now, strict=True) if len(was) == len(now) else [(was[0], now[0])]
        if narrowed := next(((a, b) for a, b in pairs if a > b and a >= _SCOPES.index("device")), None):
            yield f"{what} weakened: no longer at {_SCOPES[narrowed[0]]} scope"


def _lost_wait(rule: _Rule, old: _Code, new: _Code) -> str:
    before, after = _in_flight(rule, old), _in_flight(rule, new)
    was, now = (Counter(bool(count) for count in side) for side in (before, after))
    # A new barrier or access without a wait is not a lost wait.
    if (lost := min(now[True] - was[True], was[False] - now[False])) > 0:
        return f"{counted(lost, 'wait')} lost: {rule.what} may not have finished at {rule.place}"
    is_alike = len(before) == len(after) and len(_scopes(rule.watched, old)) == len(
        _scopes(rule.watched, new)
    )
    if rule.is_pipelined and is_alike:
        for a, b in zip(before, after, strict=True):
            if b > a:
                return f"wait weakened: {rule.place} leaves {b} copies to LDS in flight, and left {a}"
    return ""


def _in_flight(rule: _Rule, code: _Code) -> list[int]:
    """For each place that a watched access leads to, the most of them that can be in flight there.

    The queue has a bit for each counted operation, the youngest lowest, which is set if that one is watched.
    After a write and two reads it is 100. A wait for all but 2 keeps two bits, so the write has finished.
    """
    counts, watched, places, waits = map(re.compile, (rule.counts, rule.watched, rule.places, rule.waits))
    labels = {each.name: at for at, each in enumerate(code) if isinstance(each, Label)}
    entered: dict[int, tuple[int, bool]] = {}
    found: dict[int, int] = {}
    paths = [(0, 0, False)]
    while paths:
        start, queue, has_accessed = paths.pop()
        for at in range(start, len(code)):
            if isinstance(each := code[at], Label):
                known = entered.get(at, (0, False))
                queue, has_accessed = queue | known[0], has_accessed or known[1]
                if entered.get(at) == (queue, has_accessed):
                    break
                entered[at] = queue, has_accessed
                continue
            text = str(each)
            if has_accessed and places.match(text):
                found[at], has_accessed = max(found.get(at, 0), queue.bit_count()), False
            if counts.match(text):
                is_watched = bool(watched.match(text))
                queue, has_accessed = (queue << 1 | is_watched) & _QUEUE, has_accessed or is_watched
            elif wait := waits.match(text):
                queue &= (1 << _left_in_flight(rule, each, wait)) - 1
            elif each.mnemonic.startswith(("s_swappc", "s_swap_pc")):
                queue = 0  # A function begins by waiting for everything.
            elif "branch" in each.mnemonic and each.operands in labels:
                paths.append((labels[each.operands], queue, has_accessed))
            if each.mnemonic.startswith(("s_branch", "s_endpgm")):
                break
    return [found[at] for at in sorted(found)]


def _left_in_flight(rule: _Rule, instruction: MachineInstruction, wait: re.Match[str]) -> int:
    written = wait[wait.lastindex or 0]
    number = int(written, 16 if written.startswith("0x") else 10)
    # `s_wait_loadcnt_dscnt` and `s_wait_storecnt_dscnt` have the LDS count in the low byte.
    is_high_byte = instruction.mnemonic.endswith("cnt_dscnt") and rule.waits is not _LDS_WAITS
    return (number >> 8 if is_high_byte else number) & 63


def _scopes(pattern: str, code: _Code) -> list[int]:
    """The scope of each instruction that matches, the widest first."""
    matches = re.compile(pattern).match
    found = (each for each in code if isinstance(each, MachineInstruction) and matches(str(each)))
    return sorted(map(_scope, found), reverse=True)


def _scope(instruction: MachineInstruction) -> int:
    words = instruction.operands.split()
    for scope, name in enumerate(("scope:SCOPE_SE", "scope:SCOPE_DEV", "scope:SCOPE_SYS"), 1):
        if name in words:
            return scope
    if "atomic" in instruction.mnemonic:  # On an atomic, `sc0` only asks for the old value.
        return 3 if "sc1" in words else 0
    return ("sc0" in words) + 2 * ("sc1" in words)
