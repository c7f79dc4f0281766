"""Integer instructions and intrinsics. Each function takes the operands' `Width`, then their bits."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from harness.lanes.instructions.site import Promise, Registers, Rule, Site
from harness.lanes.ir.formats import Array, Width, width
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.values import FIRST_PROMISE, Value

Operation = Callable[..., Array]


def _signed(function: Operation) -> Operation:
    return lambda w, *operands: function(*map(w.signed, operands))


def _plain(function: Operation) -> Operation:
    return lambda w, *operands: function(*operands)


def _amount(w: Width, shift: Array) -> Array:
    """NumPy defines a shift by too much, but a Python integer would grow without bound."""
    return shift if w.bits <= 64 else shift % w.bits


def _magnitude(w: Width, a: Array) -> Array:
    return np.where(a & w.sign != 0, w.wrap(0 - a), a)


def _udiv(w: Width, a: Array, b: Array) -> Array:
    return a // (int(b[0]) or 1) if len(b) == 1 else a // np.maximum(b, 1)


def _sdiv(w: Width, a: Array, b: Array) -> Array:
    quotient = _udiv(w, _magnitude(w, a), _magnitude(w, b))
    return np.where((a ^ b) & w.sign != 0, 0 - quotient, quotient)


def _product_overflows(w: Width, result: Array, a: Array, b: Array) -> Array:
    """A product that wrapped is off by at least 2^bits, which floating point can see."""
    error: Array = np.abs(a.astype(np.float64) * b.astype(np.float64) - result.astype(np.float64))
    return error >= float(w.sign)


def popcount(w: Width, a: Array) -> Array:
    return np.bitwise_count(a) if w.bits <= 64 else np.array([each.bit_count() for each in a])


def leading_zeros(w: Width, a: Array) -> Array:
    for step in range((w.bits - 1).bit_length()):
        a = a | a >> (1 << step)
    return w.bits - popcount(w, a).astype(np.int64)


def trailing_zeros(w: Width, a: Array) -> Array:
    return popcount(w, ~a & (a - 1) & w.ones)


def _reversed(piece: int) -> Operation:
    def function(w: Width, a: Array) -> Array:
        pieces = [(a >> at & (1 << piece) - 1) << w.bits - piece - at for at in range(0, w.bits, piece)]
        return reduce(operator.or_, pieces)

    return function


def _funnel_left(w: Width, high: Array, low: Array, shift: Array) -> Array:
    shift = shift % w.bits
    return np.where(shift == 0, high, high << shift | low >> (w.bits - shift))


def _funnel_right(w: Width, high: Array, low: Array, shift: Array) -> Array:
    shift = shift % w.bits
    return np.where(shift == 0, low, low >> shift | high << (w.bits - shift))


def _saturating(name: str) -> Operation:
    def function(w: Width, a: Array, b: Array) -> Array:
        result = w.wrap(OPERATIONS[name](w, a, b))
        limit = np.where(a & w.sign != 0, w.of(w.sign), w.of(w.sign - 1))
        return np.where(PROMISES[name]["nsw"](w, result, a, b), limit, result)

    return function


def high_product(w: Width, a: Array, b: Array) -> Array:
    """The upper half of a product. The operands may be signed."""
    wide = object if w.bits > 32 else np.int64 if a.dtype.kind == "i" else np.uint64
    return a.astype(wide) * b.astype(wide) >> w.bits


def _three_way(a: Array, b: Array) -> Array:
    return (a > b).astype(np.int8) - (a < b)


OPERATIONS: dict[str, Operation] = {
    "add": lambda w, a, b: a + b,
    "sub": lambda w, a, b: a - b,
    "mul": lambda w, a, b: a * b,
    "and": lambda w, a, b: a & b,
    "or": lambda w, a, b: a | b,
    "xor": lambda w, a, b: a ^ b,
    "shl": lambda w, a, b: a << _amount(w, b),
    "lshr": lambda w, a, b: a >> _amount(w, b),
    "ashr": lambda w, a, b: w.signed(a) >> w.signed(_amount(w, b)),
    "udiv": _udiv,
    "sdiv": _sdiv,
    "urem": lambda w, a, b: a - _udiv(w, a, b) * b,
    "srem": lambda w, a, b: a - _sdiv(w, a, b) * b,
    "llvm.smax": _signed(np.maximum),
    "llvm.smin": _signed(np.minimum),
    "llvm.umax": _plain(np.maximum),
    "llvm.umin": _plain(np.minimum),
    "llvm.scmp": _signed(_three_way),
    "llvm.ucmp": _plain(_three_way),
    "llvm.abs": lambda w, a, _: _magnitude(w, a),
    "llvm.ctpop": popcount,
    "llvm.ctlz": lambda w, a, _: leading_zeros(w, a),
    "llvm.cttz": lambda w, a, _: trailing_zeros(w, a),
    "llvm.bswap": _reversed(8),
    "llvm.bitreverse": _reversed(1),
    "llvm.fshl": _funnel_left,
    "llvm.fshr": _funnel_right,
    "llvm.uadd.sat": lambda w, a, b: a + np.minimum(b, a ^ w.ones),
    "llvm.usub.sat": lambda w, a, b: a - np.minimum(a, b),
    "llvm.sadd.sat": _saturating("add"),
    "llvm.ssub.sat": _saturating("sub"),
    "llvm.ptrmask": lambda w, a, b: a & b,
    "sext": lambda w, a: w.signed(a),
}

_SHIFTS_TOO_FAR = {"": lambda w, r, a, b: b >= w.bits}
_SHIFT_RIGHT = {"exact": lambda w, r, a, b: w.wrap(r << _amount(w, b)) != a, **_SHIFTS_TOO_FAR}
_DIVISION = {"exact": lambda w, r, a, b: w.wrap(r * b) != a}
_COUNT = {"": lambda w, r, a, is_poison: (a == 0) & (is_poison != 0)}

PROMISES: dict[str, dict[str, Operation]] = {
    "add": {"nuw": lambda w, r, a, b: r < a, "nsw": lambda w, r, a, b: (a ^ r) & (b ^ r) >= w.sign},
    "sub": {"nuw": lambda w, r, a, b: a < b, "nsw": lambda w, r, a, b: (a ^ b) & (a ^ r) >= w.sign},
    "mul": {"nuw": _product_overflows, "nsw": lambda w, *rest: _product_overflows(w, *map(w.signed, rest))},
    "or": {"disjoint": lambda w, r, a, b: a & b != 0},
    "shl": {
        "nuw": lambda w, r, a, b: r >> _amount(w, b) != a,
        "nsw": lambda w, r, a, b: OPERATIONS["ashr"](w, r, b) != w.signed(a),
        **_SHIFTS_TOO_FAR,
    },
    "lshr": _SHIFT_RIGHT,
    "ashr": _SHIFT_RIGHT,
    "udiv": _DIVISION,
    "sdiv": _DIVISION,
    "icmp": {"samesign": lambda w, r, a, b: a ^ b >= w.sign},
    "llvm.abs": {"": lambda w, r, a, is_poison: (a == w.sign) & (is_poison != 0)},
    "llvm.ctlz": _COUNT,
    "llvm.cttz": _COUNT,
}
"""By flag: where the result `r` is poison. The promise with no name is always made."""

PREDICATES: dict[str, Operation] = {
    "eq": _plain(operator.eq),
    "ne": _plain(operator.ne),
    **{f"u{name}": _plain(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    **{f"s{name}": _signed(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
}


def integer(operation: Operation, name: str = "", cost: int = 2) -> Rule:
    """The rule that applies `operation` to each element, and checks the promises that `name` can make."""
    checks = PROMISES.get(name, {})

    def rule(site: Site) -> Registers:
        w, wrap = site.types[0].width, site.type.width.wrap
        promises: list[Promise] = [
            (f"a broken `{flag}`" if flag else f"an operand out of range for `{name}`", partial(check, w))
            for flag, check in checks.items()
            if flag in site.words or not (flag or _is_small_constant(site, name))
        ]
        return site.map(lambda *operands: wrap(operation(w, *operands)), promises=promises, cost=cost)

    return rule


def _is_small_constant(site: Site, name: str) -> bool:
    if name not in ("shl", "lshr", "ashr"):
        return False
    amounts = map(site.builder.known, site.operands[1])
    return all(amount is not None and amount < site.type.width.bits for amount in amounts)


def _bitwise(name: str) -> Rule:
    """Also keeps track of bytes, since compilers pack defined and undefined ones into one integer."""
    plain, operation = integer(OPERATIONS[name], name), OPERATIONS[name]

    def rule(site: Site) -> Registers:
        result, w = plain(site), site.type.width
        if w.bits == 1 and name != "and":
            return result
        second = [site.builder.known(register) for register in site.operands[1]]
        if name == "or" or second[0] is not None:
            for *sources, register in zip(*site.operands, result, strict=True):
                site.builder.hints.link(sources, [register], w.bits, is_exact=False)
        if w.bits <= 64 and (name in ("and", "or") or all(each in range(0, w.bits, 8) for each in second)):
            for step in site.builder.segment.steps[-len(result) :]:
                step.action = partial(_with_bytes_kept, step.action, name, partial(operation, w))
        return result

    return rule


def _with_bytes_kept(
    action: Callable[..., Sequence[Value]], name: str, operation: Operation, m: Machine, a: Value, b: Value
) -> Sequence[Value]:
    (result,) = action(m, a, b)
    if result.flaw is None or (a.flaw is None and b.flaw is None):
        return (result,)
    first, second, first_bits, second_bits, whole = (
        np.ascontiguousarray(m.layout.wide(each)).view(np.uint8)
        for each in (a.flaw_or_zero, b.flaw_or_zero, a.bits, b.bits, result.flaw)
    )
    if name == "and":
        kept = np.maximum(first * (second_bits | second != 0), second * (first_bits | first != 0))
    elif name == "or":
        kept = np.maximum(first, second)
    else:
        kept = operation(first.view(a.bits.dtype), b.bits).view(np.uint8)
    return (Value(result.bits, np.where(whole >= FIRST_PROMISE, whole, kept).view(a.bits.dtype)),)


def _add(site: Site) -> Registers:
    result = _ADD(site)
    if site.type.width.bits == 32 and site.builder.known(site.operands[1][0]) in (None, 0x7FFF, 0x8000):
        for *sources, register in zip(*site.operands, result, strict=True):  # This may be rounding to bf16.
            site.builder.hints.link(sources, [register], 32, is_exact=False, is_sum=True)
    return result


_ADD = integer(OPERATIONS["add"], "add")


def _division(name: str) -> Rule:
    plain = integer(OPERATIONS[name], name, cost=10)

    def rule(site: Site) -> Registers:
        w = site.type.width

        def check(m: Machine, a: Value, b: Value) -> Sequence[Value]:
            m.require(b, "a divisor")
            m.forbid(b.bits == 0, "a division by zero")
            if name[0] == "s":
                m.forbid((b.bits == w.ones) & (a.bits == w.sign), "a division that overflows")
            return ()

        for a, b in zip(*site.operands, strict=True):
            if site.builder.known(b) in (None, 0, w.ones):
                site.effect(check, [a, b], cost=6)
        return plain(site)

    return rule


def _compare(site: Site) -> Registers:
    if len(site.operands[0]) != len(site.type.scalars):
        raise site.unsupported(f"on {site.types[0].name}")
    return integer(next(PREDICATES[word] for word in site.words if word in PREDICATES), "icmp")(site)


def _resize(site: Site) -> Registers:
    source, w, to = site.operands[0], site.types[0].width, site.type.width
    checks: dict[str, Operation] = {
        "nneg": lambda r, a: a >= w.sign,
        "nuw": lambda r, a: a > to.ones,
        "nsw": lambda r, a: w.wrap(to.signed(r)) != a,
    }
    if promises := [(f"a broken `{flag}`", checks[flag]) for flag in site.words if flag in checks]:
        result = site.map(to.wrap, promises=promises)
    else:
        result = site.resize(source, w.bits, to.bits)
    for old, new in zip(source, result, strict=True):
        if old != new and min(w.bits, to.bits) >= 8:
            site.builder.hints.link([old], [new], min(w.bits, to.bits), is_exact=False)
    return result


def _cast_pointer(site: Site) -> Registers:
    bits, to = site.types[0].element.bits, site.type.element.bits
    if any(each.element.kind == "pointer" and each.element.bits > 64 for each in (site.types[0], site.type)):
        if (bits, to) == (128, 160):  # A descriptor, as a pointer with an offset of zero.
            return [*site.operands[0], site.builder.constant(width(32), 0)]
        if bits != to or bits % 64:
            raise site.unsupported(f"from {site.types[0].name} to {site.type.name}")
        return site.repack(site.operands[0], site.types[0].scalars[0].bits, site.type.scalars[0].bits)
    return site.resize(site.operands[0], bits, to)


def _with_overflow(name: str, flag: str) -> Rule:
    def rule(site: Site) -> Registers:
        w, bit = site.types[0].width, width(1)
        result = site.map(lambda a, b: w.wrap(OPERATIONS[name](w, a, b)), of=w)
        broken = PROMISES[name][flag]
        return result + site.map(lambda *rest: bit.wrap(broken(w, *rest)), [result, *site.operands], bit)

    return rule


def _reduction(operation: Operation) -> Rule:
    def rule(site: Site) -> Registers:
        w = site.type.width
        scalars = [[register] for register in site.operands[0]]
        return site.map(lambda *each: reduce(lambda a, b: w.wrap(operation(w, a, b)), each), scalars)

    return rule


RULES: dict[str, Rule] = {
    **{name: integer(operation, name) for name, operation in OPERATIONS.items()},
    **{name: _bitwise(name) for name in ("and", "or", "shl", "lshr")},
    **{name: _division(name) for name in ("udiv", "sdiv", "urem", "srem")},
    "add": _add,
    "icmp": _compare,
    "trunc": _resize,
    "zext": _resize,
    **dict.fromkeys(("ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast"), _cast_pointer),
    **{
        f"llvm.{sign}{name}.with.overflow": _with_overflow(name, f"n{sign}w")
        for sign in "su"
        for name in ("add", "sub", "mul")
    },
    **{
        f"llvm.vector.reduce.{name}": _reduction(OPERATIONS.get(name) or OPERATIONS[f"llvm.{name}"])
        for name in "add mul and or xor smax smin umax umin".split()
    },
}
