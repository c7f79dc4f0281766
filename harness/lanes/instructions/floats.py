"""Floating-point instructions and intrinsics. Each function takes and gives NumPy floats."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from harness.lanes.instructions.site import Promise, Registers, Rule, Site, identity
from harness.lanes.ir.formats import F16, F64, Array, FloatFormat, width
from harness.lanes.ir.types import IrType

Formula = Callable[..., Array]


def _reader(type_: IrType) -> Formula:
    """Integer operands, such as the exponent of `ldexp`, are read as signed."""
    return type_.format.read if type_.element.kind == "float" else type_.width.signed


def _promises(site: Site, types: list[IrType], result: IrType) -> list[Promise]:
    if "nsz" in site.words or "fast" in site.words:
        site.note("nsz")
    floats = [(at, each.format) for at, each in enumerate([result, *types]) if each.element.kind == "float"]

    def holds(test: Formula) -> Formula:
        return lambda *arrays: reduce(operator.or_, [test(of.read(arrays[at])) for at, of in floats])

    tests: dict[str, Formula] = {"nnan": np.isnan, "ninf": np.isinf}
    flags = [flag for flag in tests if flag in site.words or "fast" in site.words]
    return [(f"a broken `{flag}`", holds(tests[flag])) for flag in flags]


def evaluate(
    site: Site,
    formula: Formula,
    operands: list[Registers],
    types: list[IrType],
    result: IrType,
    rounds: bool = True,
    cost: int = 3,
) -> Registers:
    readers, is_float = [_reader(each) for each in types], result.element.kind == "float"
    write = result.format.write if is_float else result.width.wrap
    saturates = site.builder.saturates and result.element.name == "f16"

    def function(*arrays: Array) -> Array:
        numbers = formula(*[read(array) for read, array in zip(readers, arrays, strict=True)])
        return write(F16.saturated(numbers) if saturates else numbers)

    slowness = 5 if result.element.bits == 16 else 1
    rounded = result.format if rounds and is_float else None
    return site.map(
        function, operands, result.width, _promises(site, types, result), rounded, cost * slowness
    )


def rounded(formula: Formula, cost: int = 3) -> Rule:
    """For a formula that NumPy rounds correctly in the operands' own type."""
    return lambda site: evaluate(site, formula, site.operands, site.types, site.type, cost=cost)


def exact(formula: Formula) -> Rule:
    """For a formula whose result needs no rounding."""
    return lambda site: evaluate(site, formula, site.operands, site.types, site.type, rounds=False, cost=6)


def precise(formula: Formula, cost: int = 25) -> Rule:
    """Computes in f64 and rounds once, so that the result does not depend on the host's vector library."""
    return rounded(lambda *arrays: formula(*[each.astype(np.float64) for each in arrays]), cost)


def from_python(function: Callable[[float], float]) -> Rule:
    """For what NumPy lacks. Python raises an error at a pole and on overflow."""

    def one(number: float) -> float:
        try:
            return function(number)
        except ValueError, OverflowError:
            return math.inf

    return precise(lambda a: np.array([one(each) for each in a.tolist()]), cost=500)


def fused(a: Array, b: Array, c: Array) -> Array:
    if a.dtype != np.float64:
        return a.astype(np.float64) * b + c  # The product is exact.
    halves = [(high := (big := x * 134217729.0) - (big - x), x - high) for x in (a, b)]  # Dekker's product.
    (a_high, a_low), (b_high, b_low), product = *halves, a * b
    error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total = product + c
    part = total - product
    rest = (product - (total - part)) + (c - part) + error
    return np.where(np.isfinite(rest) & (rest != 0), total + rest, total)


def _ordering_zeros(pick: Formula, combine_signs: Formula) -> Formula:
    """A maximum or minimum for which -0 is less than +0, so that the operands' order does not matter."""

    def formula(a: Array, b: Array) -> Array:
        result, ties, kind = pick(a, b), a == b, f"u{a.itemsize}"
        if not np.count_nonzero(ties):
            return result
        return np.where(ties, combine_signs(a.view(kind), b.view(kind)).view(a.dtype), result)

    return formula


maxnum, minnum = _ordering_zeros(np.fmax, operator.and_), _ordering_zeros(np.fmin, operator.or_)
maximum, minimum = _ordering_zeros(np.maximum, operator.and_), _ordering_zeros(np.minimum, operator.or_)


def _multiply(site: Site) -> Registers:
    result = _MULTIPLY(site)
    if "contract" in site.words or "fast" in site.words:
        for register, a, b in zip(result, *site.operands, strict=True):
            site.builder.products[register] = site.builder.segment, a, b
    return result


_MULTIPLY = rounded(operator.mul)


def _sum(plain: Formula, product_first: Formula, product_second: Formula) -> Rule:
    """Fuses with a multiplication in the same block where `contract` allows, as LLVM does."""

    def rule(site: Site) -> Registers:
        if "contract" not in site.words and "fast" not in site.words:
            return evaluate(site, plain, site.operands, site.types, site.type)
        result, scalar, builder = [], site.type.element, site.builder
        for a, b in zip(*site.operands, strict=True):
            formula, inputs = plain, [a, b]
            for product, other, candidate in ((b, a, product_second), (a, b, product_first)):
                if product in builder.products and builder.products[product][0] is builder.segment:
                    formula, inputs = candidate, [*builder.products[product][1:], other]
            result += evaluate(site, formula, [[each] for each in inputs], [scalar] * len(inputs), scalar)
        return result

    return rule


def _on_sign(function: Callable[..., Array]) -> Rule:
    """For what only changes the sign bit, and so keeps a NaN's other bits."""

    def rule(site: Site) -> Registers:
        sign = site.type.width.of(site.type.width.sign)
        promises = _promises(site, site.types, site.type)
        return site.map(lambda *arrays: function(sign, *arrays), promises=promises)

    return rule


def _unequal(a: Array, b: Array) -> Array:
    return (a < b) | (a > b)


_ORDERED: dict[str, Formula] = {
    **{f"o{name}": getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")},
    "one": _unequal,
    "ord": lambda a, b: (a == a) & (b == b),
    "false": lambda a, b: (a < b) & (a > b),
}
_OPPOSITES = {
    "une": "oeq",
    "uge": "olt",
    "ugt": "ole",
    "ule": "ogt",
    "ult": "oge",
    "ueq": "one",
    "uno": "ord",
}


def _negated(formula: Formula) -> Formula:
    return lambda a, b: ~formula(a, b)


PREDICATES = _ORDERED | {k: _negated(_ORDERED[v]) for k, v in (_OPPOSITES | {"true": "false"}).items()}


def _compare(site: Site) -> Registers:
    site.note("compares floats")
    return exact(next(PREDICATES[word] for word in site.words if word in PREDICATES))(site)


def to_integer(is_signed: bool, saturates: bool = False, rounding: Formula = np.trunc) -> Rule:
    def rule(site: Site) -> Registers:
        read, w = site.types[0].format.read, site.type.width
        low, end = (-w.sign, w.sign) if is_signed else (0, w.ones + 1)

        def convert(bits: Array) -> Array:
            whole = rounding(read(bits).astype(np.float64))
            inside = np.where((whole >= low) & (whole < end), whole, 0)
            if w.bits > 64:
                numbers = np.array([int(each) for each in inside], object)
            else:
                numbers = inside.astype(np.int64 if is_signed else np.uint64)
            return np.where(whole >= end, w.of(end - 1), np.where(whole < low, w.of(low), w.wrap(numbers)))

        def is_outside(_: Array, bits: Array) -> Array:
            whole = rounding(read(bits).astype(np.float64))
            return ~((whole >= low) & (whole < end))

        promises = [] if saturates else [(f"a value out of range for `{site.name}`", is_outside)]
        return site.map(convert, site.operands[:1], promises=promises, cost=25)

    return rule


def _from_integer(is_signed: bool) -> Rule:
    def rule(site: Site) -> Registers:
        w, to = site.types[0].width, site.type.format

        def convert(bits: Array) -> Array:
            numbers = w.signed(bits) if is_signed else bits
            return to.write(
                numbers if 8 <= w.bits <= 64 and to.width.bits >= 32 else numbers.astype(F64.dtype)
            )

        promises = [("a broken `nneg`", lambda _, a: a >= w.sign)] if "nneg" in site.words else []
        return site.map(convert, promises=promises, cost=5)

    return rule


def classes(of: FloatFormat, bits: Array) -> Array:
    """Each number's bit in the mask of `llvm.is.fpclass`."""
    number, is_negative = np.abs(of.read(bits)), bits >= of.width.sign
    rank = (number > 0).astype(np.int64) + (number >= of.smallest_normal) + np.isinf(number)
    is_quiet = bits & round(0.5 / of.epsilon) != 0
    return 1 << np.where(np.isnan(number), is_quiet, np.where(is_negative, 5 - rank, 6 + rank))


def is_class(site: Site) -> Registers:
    of = site.types[0].format
    return site.map(lambda bits, mask: width(1).wrap(classes(of, bits) & mask != 0), cost=40)


def exponent(a: Array) -> Array:
    return np.where(np.isfinite(a), np.frexp(a)[1], 0)


def _frexp(site: Site) -> Registers:
    formulas = zip((lambda a: np.frexp(a)[0], exponent), site.type.members, strict=True)
    return [
        r for formula, to in formulas for r in evaluate(site, formula, site.operands, site.types, to, False)
    ]


def _both(first: Formula, second: Formula) -> Rule:
    def rule(site: Site) -> Registers:
        def one(formula: Formula) -> Registers:
            wide = lambda a: formula(a.astype(np.float64))  # noqa: E731
            return evaluate(site, wide, site.operands, site.types, site.types[0], cost=25)

        return one(first) + one(second)

    return rule


def _reduction(formula: Formula, rounds: bool) -> Rule:
    def rule(site: Site) -> Registers:
        first, *rest = [[register] for operand in site.operands for register in operand]
        for each in rest:
            first = evaluate(site, formula, [first, each], [site.type] * 2, site.type, rounds)
        return first

    return rule


def ldexp(a: Array, power: Array) -> Array:
    return np.ldexp(a, np.clip(power, -5000, 5000).astype(np.int32))


def round_half_away(a: Array) -> Array:
    whole = np.trunc(a)
    return np.where(np.abs(a - whole) >= 0.5, whole + np.sign(a), whole)


MATHEMATICS: dict[str, Rule] = {
    "sqrt": rounded(np.sqrt),
    "rsqrt": precise(lambda a: 1 / np.sqrt(a)),
    "fma": rounded(fused, cost=10),
    "fabs": _on_sign(lambda sign, a: a & ~sign),
    "copysign": _on_sign(lambda sign, a, b: a & ~sign | b & sign),
    "fmax": exact(maxnum),
    "fmin": exact(minnum),
    "fmod": exact(np.fmod),
    "fdim": rounded(lambda a, b: np.where(a <= b, 0, a - b)),
    "ldexp": exact(ldexp),
    "round": exact(round_half_away),
    **{name: exact(getattr(np, name)) for name in ("floor", "ceil", "trunc", "rint")},
    "nearbyint": exact(np.rint),
    **{
        name: precise(getattr(np, name))
        for name in "exp exp2 expm1 log log2 log10 log1p cbrt hypot sin cos tan sinh cosh tanh".split()
    },
    **{f"a{name}": precise(getattr(np, f"arc{name}")) for name in "sin cos tan tan2 sinh cosh tanh".split()},
    "exp10": precise(lambda a: 10.0**a),
    **dict.fromkeys(("pow", "powi", "pown"), precise(np.power, cost=60)),
    "powr": precise(lambda a, b: np.exp(b * np.log(a)), cost=60),
    "sinpi": precise(lambda a: np.sin(np.pi * a)),
    "cospi": precise(lambda a: np.cos(np.pi * a)),
    **{name: from_python(getattr(math, name)) for name in ("erf", "erfc", "lgamma")},
    "tgamma": from_python(math.gamma),
}
"""By their names in C. LLVM's intrinsics and the device libraries all take these."""

RULES: dict[str, Rule] = {
    "fadd": _sum(operator.add, fused, fused),
    "fsub": _sum(operator.sub, lambda a, b, c: fused(a, b, -c), lambda a, b, c: fused(-a, b, c)),
    "fmul": _multiply,
    "fdiv": rounded(operator.truediv),
    "frem": MATHEMATICS["fmod"],
    "fneg": _on_sign(lambda sign, a: a ^ sign),
    "fcmp": _compare,
    "fpext": exact(lambda a: a),
    "fptrunc": rounded(lambda a: a),
    "fptosi": to_integer(is_signed=True),
    "fptoui": to_integer(is_signed=False),
    "sitofp": _from_integer(is_signed=True),
    "uitofp": _from_integer(is_signed=False),
    **{f"llvm.{name}": rule for name, rule in MATHEMATICS.items()},
    "llvm.fmuladd": MATHEMATICS["fma"],
    "llvm.roundeven": MATHEMATICS["rint"],
    **dict.fromkeys(("llvm.maxnum", "llvm.maximumnum"), exact(maxnum)),
    **dict.fromkeys(("llvm.minnum", "llvm.minimumnum"), exact(minnum)),
    "llvm.maximum": exact(maximum),
    "llvm.minimum": exact(minimum),
    "llvm.canonicalize": identity,
    "llvm.arithmetic.fence": exact(lambda a: a),
    "llvm.is.fpclass": is_class,
    "llvm.frexp": _frexp,
    "llvm.sincos": _both(np.sin, np.cos),
    "llvm.modf": _both(lambda a: np.modf(a)[0], np.trunc),
    "llvm.fptosi.sat": to_integer(is_signed=True, saturates=True),
    "llvm.fptoui.sat": to_integer(is_signed=False, saturates=True),
    **dict.fromkeys(("llvm.lrint", "llvm.llrint"), to_integer(True, True, np.rint)),
    **dict.fromkeys(("llvm.lround", "llvm.llround"), to_integer(True, True, round_half_away)),
    "llvm.vector.reduce.fadd": _reduction(operator.add, rounds=True),
    "llvm.vector.reduce.fmul": _reduction(operator.mul, rounds=True),
    "llvm.vector.reduce.fmax": _reduction(maxnum, rounds=False),
    "llvm.vector.reduce.fmin": _reduction(minnum, rounds=False),
    "llvm.vector.reduce.fmaximum": _reduction(maximum, rounds=False),
    "llvm.vector.reduce.fminimum": _reduction(minimum, rounds=False),
}
