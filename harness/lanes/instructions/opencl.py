"""OpenCL's built-in functions, as clang calls them when it links no device library."""

import re
from collections.abc import Callable
from functools import reduce

import numpy as np

from harness.lanes.instructions import accesses, floats, integers, launching
from harness.lanes.instructions.floats import MATHEMATICS, evaluate, exact, precise, rounded
from harness.lanes.instructions.integers import OPERATIONS, integer
from harness.lanes.instructions.site import Registers, Rule, Site, nothing
from harness.lanes.ir import types
from harness.lanes.ir.formats import Array, Width

_FIRST_PARAMETER = re.compile(r"(?:P|U\d+AS\d|U7_Atomic|V|K|Dv\d+_)*(.)")
_WIDTHS = ("2", "3", "4", "8", "16")
_INTEGERS = [sign + name for sign in ("", "u") for name in ("char", "short", "int", "long")]


def _parts(site: Site) -> tuple[str, str]:
    """`_Z3maxjj` is `max`, with parameters `jj`."""
    found = re.fullmatch(r"_Z(\d+)(.*)", site.name)
    assert found
    return found[2][: int(found[1])], found[2][int(found[1]) :]


def _is_signed(site: Site) -> bool:
    found = _FIRST_PARAMETER.match(_parts(site)[1])
    return not found or found[1] not in "htjm"


def _overloaded(operation: integers.Operation, on_floats: Rule | None = None) -> Rule:
    """`operation` gets the width, and then each operand as a signed or an unsigned number."""

    def rule(site: Site) -> Registers:
        if on_floats and site.types[0].element.kind == "float":
            return on_floats(site)
        if _is_signed(site):
            return integer(lambda w, *arrays: operation(w, *map(w.signed, arrays)))(site)
        return integer(operation)(site)

    return rule


def _saturating(name: str) -> Rule:
    return lambda site: integers.RULES[f"llvm.{'s' if _is_signed(site) else 'u'}{name}.sat"](site)


def _test(formula: floats.Formula) -> Rule:
    """True is 1 in a scalar, and -1 in a vector."""
    return lambda site: exact(lambda *a: formula(*a) * (-1 if site.type.kind == "vector" else 1))(site)


def _select(site: Site) -> Registers:
    of: Width = site.types[2].width
    bits = of.sign if site.type.kind == "vector" else of.ones
    return site.map(lambda a, b, condition: a ^ (a ^ b) * (condition & bits != 0))


def _geometric(finish: Callable[[list[Array], list[Array]], Array]) -> Rule:
    """`finish` gets the elements of the first operand and of the last."""

    def rule(site: Site) -> Registers:
        count, scalar = len(site.operands[0]), site.types[0].element
        inputs = [[register] for register in site.operands[0] + site.operands[-1]]

        def formula(*arrays: Array) -> Array:
            wide = [each.astype(np.float64) for each in arrays]
            return finish(wide[:count], wide[count:])

        return evaluate(site, formula, inputs, [scalar] * len(inputs), scalar, cost=10 * count)

    return rule


def _dot(a: list[Array], b: list[Array]) -> Array:
    return reduce(np.add, map(np.multiply, a, b, strict=True))


def _distance(a: list[Array], b: list[Array]) -> Array:
    differences = list(map(np.subtract, a, b, strict=True))
    return np.sqrt(_dot(differences, differences))


def _convert(site: Site) -> Registers:
    name, source, to = _parts(site)[0], site.types[0].element, site.type.element
    is_signed, to_signed, saturates = _is_signed(site), not name.startswith("convert_u"), "_sat" in name
    if source.kind == "float" and to.kind == "float":
        return floats.RULES["fptrunc"](site)
    if to.kind == "float":
        return floats.RULES["sitofp" if is_signed else "uitofp"](site)
    if source.kind == "float":
        rounding = {"rte": np.rint, "rtp": np.ceil, "rtn": np.floor}.get(name[-3:], np.trunc)
        return floats.to_integer(to_signed, saturates, rounding)(site)
    low, high = (-to.width.sign, to.width.sign - 1) if to_signed else (0, to.width.ones)

    def operation(w: Width, a: Array) -> Array:
        numbers = w.signed(a) if is_signed else a
        return np.clip(numbers, low, high) if saturates else numbers

    return integer(operation)(site)


def _element(site: Site, count: int, scalar: types.IrType) -> accesses.Pointer:
    """Where `vload` and `vstore` go: their last operands are an index and a pointer."""
    of, size = site.types[-1].width, count * scalar.size
    address = site.map(lambda index, base: base + of.wrap(index) * size, site.operands[-2:], of)
    return accesses.pointer(site, address, site.types[-1], scalar.size)


def _vector_load(site: Site) -> Registers:
    count, half = len(site.type.scalars), types.floating("f16")
    if "half" not in site.name:
        return accesses.read(site, _element(site, count, site.type.element), site.type)
    loaded = accesses.read(site, _element(site, count, half), types.shaped_like(site.type, half))
    return evaluate(site, lambda a: a, [loaded], [half], site.type, rounds=False)


def _vector_store(site: Site) -> Registers:
    value, type_ = site.operands[0], site.types[0]
    if "half" in site.name:
        type_ = types.shaped_like(type_, types.floating("f16"))
        value = evaluate(site, lambda a: a, [value], site.types[:1], type_)
    return accesses.write(site, _element(site, len(value), type_.element), value, type_)


def _atomic(name: str) -> Rule:
    def rule(site: Site) -> Registers:
        operation = {"inc": "add", "dec": "sub"}.get(name, name)
        if name in ("min", "max") and not _is_signed(site):
            operation = f"u{name}"
        operands = site.operands[1:] or [[site.builder.constant(site.type.width, 1)]]
        through = accesses.pointer(site, site.operands[0], site.types[0])
        return accesses.update(site, through, operation, operands, site.type)

    return rule


def _clamp(a: Array, low: Array, high: Array) -> Array:
    return floats.minnum(floats.maxnum(a, low), high)


def _smoothstep(low: Array, high: Array, a: Array) -> Array:
    part = np.clip((a - low) / (high - low), 0, 1)
    return part * part * (3 - 2 * part)


_BUILT_IN: dict[str, Rule] = {
    **{f"get_{name}": launching.geometry(name) for name in launching.GEOMETRY},
    "get_enqueued_local_size": launching.geometry("local_size"),
    "get_sub_group_local_id": lambda site: site.from_layout(lambda layout: layout.lane),
    "get_sub_group_id": lambda site: site.from_layout(lambda layout: layout.item // layout.wave),
    **dict.fromkeys(("barrier", "work_group_barrier"), launching.barrier),
    **dict.fromkeys(("mem_fence", "read_mem_fence", "write_mem_fence", "sub_group_barrier"), nothing),
    **{form + name: rule for name, rule in MATHEMATICS.items() for form in ("", "native_", "half_")},
    **dict.fromkeys(("native_recip", "half_recip"), rounded(lambda a: 1 / a)),
    **dict.fromkeys(("native_divide", "half_divide"), rounded(np.divide)),
    "mad": MATHEMATICS["fma"],
    "mix": precise(lambda a, b, t: a + (b - a) * t),
    "smoothstep": precise(_smoothstep),
    "step": exact(lambda edge, a: ~(a < edge)),
    "sign": exact(lambda a: np.where(np.isnan(a), 0, np.where(a == 0, a, np.sign(a)))),
    "min": _overloaded(lambda w, a, b: np.minimum(a, b), MATHEMATICS["fmin"]),
    "max": _overloaded(lambda w, a, b: np.maximum(a, b), MATHEMATICS["fmax"]),
    "clamp": _overloaded(lambda w, a, low, high: np.minimum(np.maximum(a, low), high), exact(_clamp)),
    "abs": _overloaded(lambda w, a: np.abs(a)),
    "abs_diff": _overloaded(lambda w, a, b: np.maximum(a, b) - np.minimum(a, b)),
    "hadd": _overloaded(lambda w, a, b: (a & b) + ((a ^ b) >> 1)),
    "mul_hi": _overloaded(integers.high_product),
    "mul24": integer(OPERATIONS["mul"]),
    "mad24": integer(lambda w, a, b, c: a * b + c),
    "add_sat": _saturating("add"),
    "sub_sat": _saturating("sub"),
    "rotate": integer(lambda w, a, by: OPERATIONS["llvm.fshl"](w, a, a, by)),
    "popcount": integer(integers.popcount),
    "clz": integer(integers.leading_zeros),
    "ctz": integer(integers.trailing_zeros),
    "select": _select,
    "bitselect": lambda site: site.map(lambda a, b, mask: a & ~mask | b & mask),
    **{name: _test(getattr(np, name)) for name in ("isnan", "isinf", "isfinite", "signbit")},
    "dot": _geometric(_dot),
    **dict.fromkeys(("length", "fast_length"), _geometric(lambda a, b: np.sqrt(_dot(a, b)))),
    **dict.fromkeys(("distance", "fast_distance"), _geometric(_distance)),
    **{f"convert_{to}{n}": _convert for to in ("half", "float", "double") for n in ("", *_WIDTHS)},
    **{
        f"convert_{to}{count}{saturation}{rounding}": _convert
        for to in _INTEGERS
        for count in ("", *_WIDTHS)
        for saturation in ("", "_sat")
        for rounding in ("", "_rte", "_rtz", "_rtp", "_rtn")
    },
    **{f"vload{form}": _vector_load for n in _WIDTHS for form in (n, "_half", f"_half{n}")},
    **{f"vstore{form}": _vector_store for n in _WIDTHS for form in (n, "_half", f"_half{n}")},
    **{
        f"{prefix}_{name}": _atomic(name)
        for prefix in ("atomic", "atom")
        for name in "add sub inc dec min max and or xor xchg cmpxchg".split()
    },
}

RULES = {f"_Z{name}": rule for name, rule in _BUILT_IN.items()}
"""A mangled name is looked up without its length and its parameters."""
