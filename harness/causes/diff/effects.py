"""Which lines touch memory or synchronize lanes, in IR and in assembly."""

import re
from enum import StrEnum
from functools import lru_cache


class Effect(StrEnum):
    BARRIER = "barrier"
    SIGNAL = "barrier signal"  # The first half of a split barrier. The half that waits is the barrier.
    FENCE = "fence"
    WAIT = "wait"
    ATOMIC = "atomic"
    STORE = "store"
    LOAD = "load"


ACCESSES = frozenset({Effect.ATOMIC, Effect.STORE, Effect.LOAD})

# Searched in order, in an opcode, a callee's name or the text of inline assembly.
_SPELLINGS = {
    None: r"sched[._]|waitcnt_depctr|wait_alu|mbarrier\.(?:init|inval)|(?:init|inval)_barrier|make\.buffer",
    Effect.WAIT: r"\bs[._]wait|[._]wait[._](?:group|all|asyncmark)|(?:try|test)[._]wait|async\w*_wait"
    r"|wait_barrier|dot_wait",
    Effect.SIGNAL: r"barrier[._]signal|(?:bar|barrier|cluster|cta)\.arrive|arrive_barrier",
    Effect.BARRIER: r"(?<!m)[bB]arrier|\bbar\.(?:sync|red|warp|cta)|syncthreads|syncwarp",
    Effect.FENCE: r"fence|membar|\bbuffer_(?:gl\d_inv|inv|wb)|\bglobal_(?:inv|wb)",
    Effect.ATOMIC: r"atomic|cmpxchg|\b(?:atom|red)\.|\bds_(?:add|sub|min|max|and|x?or|inc|dec|cmpst)",
    Effect.STORE: r"(?<![a-z])store|\bst\.|stmatrix|\bds[._]write|llvm\.mem(?:cpy|move|set)|masked\.scatter"
    r"|\bcp\.async\.(?:c[ag]|bulk\.(?!commit))|load\.(?:to\.)?lds",
    Effect.LOAD: r"(?<![a-z])load|\bldu?\.|ldmatrix|\bds[._]read|masked\.gather|nvvm\.ldg",
}
_PATTERNS = [(effect, re.compile(spelling)) for effect, spelling in _SPELLINGS.items()]
_CALLEE = re.compile(r' asm [a-z ]*"([^"]*)"|@([-\w$.]+)\(')
_SHARED = re.compile(r"addrspace\(3\)|\.shared|\bds[._]|(?:ld|st)matrix|\.local_")
_NOT_INSTRUCTIONS = (".", "!", "attribute")


def effect_of(operation: str, shape: str) -> Effect | None:
    if operation != "call":
        return _spelt(operation)
    callee = _CALLEE.search(shape)
    return _spelt((callee[1] or callee[2] or "").lstrip()) if callee else None


@lru_cache(maxsize=4096)
def _spelt(name: str) -> Effect | None:
    if name.startswith(_NOT_INSTRUCTIONS):
        return None
    return next((effect for effect, pattern in _PATTERNS if pattern.search(name)), None)


def effects_of(operations: list[str], shapes: list[str]) -> dict[int, Effect]:
    """Returns the effect of each line that has one, in order."""
    likely = {operation for operation in set(operations) if operation == "call" or _spelt(operation)}
    lines = [line for line, operation in enumerate(operations) if operation in likely] if likely else []
    return {line: effect for line in lines if (effect := effect_of(operations[line], shapes[line]))}


def effect_name(effect: Effect, shape: str) -> str:
    """Names an effect, as in `barrier`, `load` or `shared store`."""
    return f"shared {effect}" if effect in ACCESSES and _SHARED.search(shape) else str(effect)
