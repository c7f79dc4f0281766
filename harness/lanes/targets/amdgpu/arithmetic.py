"""AMD's intrinsics and library calls that work within one lane."""

from functools import partial

import numpy as np

from harness.lanes.instructions import floats, integers
from harness.lanes.instructions.floats import MATHEMATICS, evaluate, exact, precise, rounded
from harness.lanes.instructions.integers import integer
from harness.lanes.instructions.site import Registers, Rule, Site
from harness.lanes.ir.formats import F16, F32, FLOATS, Array, FloatFormat, Width, width
from harness.lanes.ir.types import floating

_BYTE, _WORD = width(8), width(32)


def _median(a: Array, b: Array, c: Array) -> Array:
    least = floats.minnum(floats.minnum(a, b), c)
    middle = floats.maxnum(floats.minnum(a, b), floats.minnum(floats.maxnum(a, b), c))
    return np.where(np.isnan(a) | np.isnan(b) | np.isnan(c), least, middle)


def _fraction(a: Array) -> Array:
    return np.minimum(a - np.floor(a), np.nextafter(a.dtype.type(1), a.dtype.type(0)))


def _legacy_product(a: Array, b: Array) -> Array:
    return np.where((a == 0) | (b == 0), 0, a * b)


def _field(is_signed: bool) -> integers.Operation:
    def operation(w: Width, a: Array, offset: Array, size: Array) -> Array:
        offset, size = offset & w.bits - 1, size & w.bits - 1
        shifted = w.wrap(w.signed(a) >> w.signed(offset)) if is_signed else a >> offset
        sign = w.of(1) << size >> 1 if is_signed else w.of(0)
        return ((shifted & (w.of(1) << size) - 1) ^ sign) - sign

    return operation


def _low24(a: Array, is_signed: bool) -> Array:
    return (width(24).signed(a & 0xFFFFFF) if is_signed else a & 0xFFFFFF).astype(np.int64)


def _permute_bytes(w: Width, high: Array, low: Array, selector: Array) -> Array:
    both, result = high.astype(np.uint64) << 32 | low, w.of(0)
    for at in range(0, 32, 8):
        code = selector >> at & 0xFF
        sign = (both >> (16 * (code & 3) + 15) & 1) * 0xFF
        byte = np.where(
            code < 8, both >> 8 * (code & 7) & 0xFF, np.where(code < 12, sign, w.wrap(code > 12) * 0xFF)
        )
        result = result | w.wrap(byte) << at
    return result


def _integer_dot(bits: int, signs: tuple[bool, bool] | None) -> Rule:
    """Without `signs`, a flag before each operand says whether it is signed."""

    def rule(site: Site) -> Registers:
        at = (0, 1, 2) if signs else (1, 3, 4)
        first, second = signs or (bool(site.immediate(0)), bool(site.immediate(2)))
        a, b = (site.repack(site.operands[each], site.types[each].element.bits, bits) for each in at[:2])
        is_signed, clamps, of = first or second or not signs, site.immediate(-1), width(bits)

        def function(total: Array, *arrays: Array) -> Array:
            total = (_WORD.signed(total) if is_signed else total).astype(np.int64)
            for x, y in zip(arrays[: len(a)], arrays[len(a) :], strict=True):
                total = total + (of.signed(x) if first else x).astype(np.int64) * (
                    of.signed(y) if second else y
                )
            limits = (-_WORD.sign, _WORD.sign - 1) if is_signed else (0, _WORD.ones)
            return _WORD.wrap(np.clip(total, *limits) if clamps else total)

        return site.map(function, [site.operands[at[2]], *([each] for each in a + b)], cost=30)

    return rule


def _float_dot(name: str) -> Rule:
    def rule(site: Site) -> Registers:
        if len(site.operands) > 3 and site.immediate(3):
            raise site.unsupported("with clamping")
        factors = site.operands[0] + site.operands[1]
        site.builder.hints.mark(factors, name)
        result = site.type if site.type.kind == "float" else floating(name)
        types = [*[floating(name)] * 4, result]
        formula = lambda a, b, c, d, e: floats.fused(a, c, floats.fused(b, d, e))  # noqa: E731
        return evaluate(
            site, formula, [*([each] for each in factors), site.operands[2]], types, result, cost=30
        )

    return rule


def _toward_zero(bits: Array) -> Array:
    number = F32.read(bits)
    nearest = F16.write(number)
    return nearest - (np.abs(F16.read(nearest)) > np.abs(number))


def _eight_bits(site: Site) -> FloatFormat:
    """gfx942 has its own formats, with no infinity and no negative zero."""
    name = "e4m3" if ".fp8" in site.name else "e5m2"
    return FLOATS[name + "fnuz" if site.builder.processor.name.startswith("gfx94") else name]


def _scale(site: Site, index: int) -> Registers:
    """The power of two in a `scalef32` operand, or 1."""
    if ".scalef32." not in site.name:
        return [site.builder.constant(_WORD, 0x3F800000)]
    return site.map(lambda bits: bits & 0x7F800000, [site.operands[index]], _WORD)


def _from_eight_bits(site: Site) -> Registers:
    """The last operand, if there is one, selects a byte or a pair of bytes."""
    of, to, count = _eight_bits(site), site.type.format, len(site.type.scalars)
    packed = site.repack(site.operands[0], site.types[0].element.bits, 8)
    site.builder.hints.mark(packed, of.name)
    first = site.immediate(-1) * count if len(packed) > count else 0
    operands = [packed[first : first + count], _scale(site, 1)]
    return site.map(lambda bits, scale: to.write(of.read(bits) * F32.read(scale)), operands, cost=10)


def _from_eight_unscaled(site: Site) -> Registers:
    """Only with a scale of 1, which is how Triton converts plain 8-bit floats on gfx1250."""
    if site.builder.known(site.operands[1][0]) != 127 or site.immediate(2):
        raise site.unsupported("with a scale")
    return _from_eight_bits(site)


def _to_eight_bits(site: Site, numbers: slice, old: int | None) -> Registers:
    """Converts the operands in `numbers`, into the half of `old` that the last operand selects."""
    to, source = _eight_bits(site), site.types[numbers.start].format
    values = [register for operand in site.operands[numbers] for register in operand]
    limit = to.largest if site.builder.saturates else np.inf  # Here, infinities saturate too.

    def convert(bits: Array, scale: Array) -> Array:
        return to.write(np.clip(source.read(bits) / F32.read(scale), -limit, limit))

    packed = site.map(convert, [values, _scale(site, numbers.stop)], _BYTE, cost=30)
    site.builder.hints.mark(packed, to.name)
    site.note("rounds")
    if old is not None:
        kept = site.repack(site.operands[old], site.types[old].element.bits, 8)
        packed = kept[:2] + packed if site.immediate(-1) else packed + kept[2:]
    return site.repack(packed, 8, site.type.element.bits)


def _fixed_up(quotient: Array, denominator: Array, numerator: Array) -> Array:
    is_plain = np.isfinite(numerator) & np.isfinite(denominator) & (numerator != 0) & (denominator != 0)
    return np.where(is_plain, np.copysign(quotient, numerator / denominator), numerator / denominator)


_INTRINSICS: dict[str, Rule] = {
    "rcp": rounded(lambda a: 1 / a),
    "rsq": MATHEMATICS["rsqrt"],
    "sqrt": MATHEMATICS["sqrt"],
    "exp2": MATHEMATICS["exp2"],
    "log": MATHEMATICS["log2"],
    "tanh": MATHEMATICS["tanh"],
    "sin": precise(lambda turns: np.sin(2 * np.pi * turns)),
    "cos": precise(lambda turns: np.cos(2 * np.pi * turns)),
    "fract": rounded(_fraction),
    "ldexp": MATHEMATICS["ldexp"],
    "frexp.mant": exact(lambda a: np.frexp(a)[0]),
    "frexp.exp": exact(floats.exponent),
    "class": floats.is_class,
    "fmed3": exact(_median),
    "fdiv.fast": rounded(np.divide),
    "div.fixup": exact(_fixed_up),
    "fmul.legacy": rounded(_legacy_product),
    "fmad.ftz": rounded(lambda a, b, c: a * b + c),
    "cvt.pkrtz": lambda site: site.map(
        _toward_zero, [site.operands[0] + site.operands[1]], rounds=F16, cost=30
    ),
    "ubfe": integer(_field(is_signed=False)),
    "sbfe": integer(_field(is_signed=True)),
    "alignbyte": integer(lambda w, a, b, by: integers.OPERATIONS["llvm.fshr"](w, a, b, (by & 3) * 8)),
    "perm": integer(_permute_bytes, cost=100),
    "mul.i24": integer(lambda w, a, b: _low24(a, True) * _low24(b, True)),
    "mul.u24": integer(lambda w, a, b: _low24(a, False) * _low24(b, False)),
    "mulhi.i24": integer(lambda w, a, b: _low24(a, True) * _low24(b, True) >> 32),
    "mulhi.u24": integer(lambda w, a, b: _low24(a, False) * _low24(b, False) >> 32),
    **{f"sdot{32 // bits}": _integer_dot(bits, (True, True)) for bits in (4, 8, 16)},
    **{f"udot{32 // bits}": _integer_dot(bits, (False, False)) for bits in (4, 8, 16)},
    **{f"sudot{32 // bits}": _integer_dot(bits, None) for bits in (4, 8)},
    **dict.fromkeys(("fdot2", "fdot2.f16.f16"), _float_dot("f16")),
    **dict.fromkeys(("fdot2.f32.bf16", "fdot2c.f32.bf16", "fdot2.bf16.bf16"), _float_dot("bf16")),
}
for _small in ("fp8", "bf8"):
    _INTRINSICS |= {
        f"cvt.f32.{_small}": _from_eight_bits,
        f"cvt.pk.f32.{_small}": _from_eight_bits,
        f"cvt.pk.f16.{_small}": _from_eight_bits,
        f"cvt.scalef32.f32.{_small}": _from_eight_bits,
        **{f"cvt.scalef32.pk.{wide}.{_small}": _from_eight_bits for wide in ("f32", "f16", "bf16")},
        **{f"cvt.scale.pk8.{wide}.{_small}": _from_eight_unscaled for wide in ("f32", "f16", "bf16")},
        f"cvt.pk.{_small}.f32": partial(_to_eight_bits, numbers=slice(0, 2), old=2),
        f"cvt.pk.{_small}.f16": partial(_to_eight_bits, numbers=slice(0, 1), old=None),
        f"cvt.scalef32.pk.{_small}.f32": partial(_to_eight_bits, numbers=slice(1, 3), old=0),
        **{
            f"cvt.scalef32.pk.{_small}.{wide}": partial(_to_eight_bits, numbers=slice(1, 2), old=0)
            for wide in ("f16", "bf16")
        },
        **{
            f"cvt.scalef32.pk8.{_small}.{wide}": partial(_to_eight_bits, numbers=slice(0, 1), old=None)
            for wide in ("f32", "f16", "bf16")
        },
    }

RULES: dict[str, Rule] = {
    **{f"llvm.amdgcn.{name}": rule for name, rule in _INTRINSICS.items()},
    **{f"__ocml_{form}{name}": rule for name, rule in MATHEMATICS.items() for form in ("", "native_")},
    "__ocml_fmuladd": MATHEMATICS["fma"],
    "__ocml_mad": MATHEMATICS["fma"],
    "__ocml_native_recip": _INTRINSICS["rcp"],
    **{f"__ocml_{name}": exact(getattr(np, name)) for name in ("isnan", "isinf", "isfinite", "signbit")},
    "__ockl_popcount": integer(integers.popcount),
    "__ockl_clz": integer(integers.leading_zeros),
    "__ockl_ctz": integer(integers.trailing_zeros),
    **dict.fromkeys(("__ockl_mul_hi_u32", "__ockl_mul_hi_u64"), integer(integers.high_product)),
    **dict.fromkeys(
        ("__ockl_mul_hi_i32", "__ockl_mul_hi_i64"),
        integer(lambda w, a, b: integers.high_product(w, w.signed(a), w.signed(b))),
    ),
    "__ockl_mul24_i32": _INTRINSICS["mul.i24"],
    "__ockl_mul24_u32": _INTRINSICS["mul.u24"],
}
