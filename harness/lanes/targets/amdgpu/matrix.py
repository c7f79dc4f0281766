"""MFMA and WMMA: a wave computes D = A·B + C, with each matrix spread over its lanes.

Lane l holds part of row `l % size` of A, and of column `l % size` of B and of D. The lanes with one
`l // size` are a group. The groups share out the depth of A and B, and take turns at the rows of D.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.lanes.instructions.site import Registers, Rule, Site, shaken
from harness.lanes.ir.formats import FLOATS, Array, width
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.values import Value, flawed, reasons


@dataclass(frozen=True)
class _Factor:
    registers: Registers
    read: Callable[[Array], Array]


@dataclass(frozen=True)
class _Tiling:
    size: int
    blocks: int
    """Independent products in one instruction. Each has its own groups of lanes for A and B."""
    run: int
    """A group holds so many rows of D, and then the next group does."""
    is_replicated: bool = False
    """On RDNA3, each group has all of A and B."""
    sources: tuple[int, ...] = ()
    """For each block, the block whose A it uses, if that is not its own."""

    def left(self, elements: Array, wave: int) -> Array:
        gathered = self.gathered(elements, wave)
        return gathered[:, self.sources] if self.sources else gathered

    def gathered(self, elements: Array, wave: int) -> Array:
        """From (element, lane) to (wave, block, row or column, depth)."""
        count = len(elements)
        shaped = elements.reshape(count, -1, self.blocks, wave // self.size // self.blocks, self.size)
        return shaped.transpose(1, 2, 4, 3, 0).reshape(-1, self.blocks, self.size, count * shaped.shape[3])

    def scattered(self, product: Array, wave: int) -> Array:
        """From (wave, block, row, column) to (element, lane)."""
        groups = wave // self.size
        shaped = product.reshape(
            len(product), self.blocks if self.is_replicated else 1, -1, groups, self.run, self.size
        )
        if self.is_replicated:
            shaped = np.stack([shaped[:, group, :, group] for group in range(groups)], axis=2)[:, None]
        return shaped[:, 0].transpose(1, 3, 0, 2, 4).reshape(-1, len(product) * wave)


def _factor(site: Site, index: int, name: str, is_signed: bool = True, scale: float = 1) -> _Factor:
    """An operand as elements of a type such as `bf16`, `fp8` or `i8`, however it is packed."""
    is_fnuz = site.builder.processor.name.startswith("gfx94")
    suffix = "fnuz" if is_fnuz else ""
    name = {"fp8": f"e4m3{suffix}", "bf8": f"e5m2{suffix}", "xf32": "f32"}.get(name, name)
    of = FLOATS[name].width if name in FLOATS else width(int(name.lstrip("iu")))
    registers = site.repack(site.operands[index], site.types[index].element.bits, of.bits)
    if name in FLOATS:
        site.builder.hints.mark(registers, name)
        read = FLOATS[name].read
        return _Factor(registers, read if scale == 1 else lambda bits: read(bits) * np.float32(scale))
    return _Factor(registers, lambda bits: (of.signed(bits) if is_signed else bits).astype(np.float64))


def _multiply(
    site: Site, tiling: _Tiling, a: _Factor, b: _Factor, c: Registers, out: str, clamps: bool = False
) -> Registers:
    """`out` is the type of C and D."""
    format_, of = FLOATS.get(out), FLOATS[out].width if out in FLOATS else width(32)
    first, second = len(a.registers), len(a.registers) + len(b.registers)
    if format_:
        site.note("rounds")

    def action(m: Machine, *values: Value) -> Sequence[Value]:
        wave = m.layout.wave

        def stacked(arrays: list[Array]) -> Array:
            rows = np.empty((len(arrays), m.layout.size), arrays[0].dtype)
            for index, array in enumerate(arrays):
                rows[index] = array
            return rows

        bits = [value.bits for value in values]
        left = tiling.left(a.read(stacked(bits[:first])), wave)
        right = tiling.gathered(b.read(stacked(bits[first:second])), wave)
        product = tiling.scattered(left @ right.swapaxes(2, 3), wave)
        if format_:
            result = format_.write(product + format_.read(stacked(bits[second:])))
            result = shaken(m, result, format_) if m.execution.is_shaken else result
        else:
            total = product.astype(np.int64) + of.signed(stacked(bits[second:]))
            result = of.wrap(np.clip(total, -of.sign, of.sign - 1) if clamps else total)
        if all(value.flaw is None for value in values):
            return [Value(each) for each in result]

        why = [reasons(value.flaw_or_zero) for value in values]  # A flaw spoils its row or its column.
        rows = tiling.left(stacked(why[:first]), wave).max(axis=3)
        columns = tiling.gathered(stacked(why[first:second]), wave).max(axis=3)
        spoilt = np.maximum(
            tiling.scattered(np.maximum(rows[..., None], columns[..., None, :]), wave), stacked(why[second:])
        )
        return [
            Value(each, flawed(flaw, of) if flaw.any() else None)
            for each, flaw in zip(result, spoilt, strict=True)
        ]

    return site.emit(action, [*a.registers, *b.registers, *c], len(c), 40 + 6 * second + 8 * len(c))


_MFMA = re.compile(
    r"mfma\.(\w+)\.(\d+)x\2x(\d+)\.?(f16|bf16|x?f32|f64|i8|[bf][fp]8)(?:\.([bf][fp]8))?(?:\.1k)?$"
)


def _mfma(site: Site) -> Registers:
    found = _MFMA.search(site.name)
    if not found or site.builder.processor.wave != 64:
        raise site.unsupported(f"on {site.builder.processor.name}")
    out, size, depth = found[1], int(found[2]), int(found[3])
    a, b = _factor(site, 0, found[4]), _factor(site, 1, found[5] or found[4])
    blocks = 64 * len(a.registers) // (size * depth)
    sharing, chosen = 1 << site.immediate(3), site.immediate(4)  # So many blocks take the A of one of them.
    if site.immediate(5) or not chosen < sharing <= blocks:
        raise site.unsupported("with this broadcast or swizzle")
    sources = tuple(block // sharing * sharing + chosen for block in range(blocks)) if sharing > 1 else ()
    tiling = _Tiling(size, blocks, 1 if out == "f64" else 4, sources=sources)
    if out == "f64" and size == 4:
        raise site.unsupported("on 4 × 4 blocks")
    return _multiply(site, tiling, a, b, site.operands[2], out)


def _scaled_mfma(site: Site) -> Registers:
    """Only with 8-bit operands and constant scales, which is how Triton multiplies plain fp8 on gfx950."""
    formats = [site.immediate(index) for index in (3, 4)]
    if max(formats) > 1 or any(site.builder.known(site.operands[index][0]) is None for index in (6, 8)):
        raise site.unsupported("with variable scales, or with fewer than 8 bits,")
    scales = [site.immediate(index) >> 8 * site.immediate(index - 1) & 0xFF for index in (6, 8)]
    exponents = (
        [each - 127 for each in scales] if any(scales) else [0, 0]
    )  # LLVM takes two zeros for no scale.
    a, b = (_factor(site, at, ("fp8", "bf8")[formats[at]], scale=2.0 ** exponents[at]) for at in (0, 1))
    return _multiply(site, _Tiling(32 if "32x32" in site.name else 16, 1, 4), a, b, site.operands[2], "f32")


_WMMA = re.compile(
    r"wmma\.(f32|f16|bf16|i32)\.16x16x(\d+)\.(f16|bf16|f32|iu[48]|[bf][fp]8)\b(?:\.([bf][fp]8))?"
)


def _wmma(site: Site) -> Registers:
    found, processor = _WMMA.search(site.name), site.builder.processor
    if not found or processor.wave != 32:
        raise site.unsupported(f"on {processor.name} with {processor.wave} lanes")
    out, is_integer = found[1], found[1] == "i32"
    is_matrix = [each.kind == "vector" or each.bits == 32 for each in site.types]
    at_a, at_b, at_c = (index for index, each in enumerate(is_matrix) if each)
    flags = {index: site.immediate(index) for index, each in enumerate(is_matrix) if not each}
    if not is_integer and any(flag for index, flag in flags.items() if index < at_c):
        raise site.unsupported("with a negated operand")
    a = _factor(site, at_a, found[3], bool(flags.get(at_a - 1)))
    b = _factor(site, at_b, found[4] or found[3], bool(flags.get(at_b - 1)))
    is_rdna3, c = len(a.registers) == int(found[2]), site.operands[at_c]
    tiling = _Tiling(16, 2, 1, is_replicated=True) if is_rdna3 else _Tiling(16, 1, 8)
    if len(c) == 8:
        clamps = is_integer and len(flags) in (3, 6) and bool(flags[max(flags)])
        return _multiply(site, tiling, a, b, c, out, clamps)
    half = flags[at_c + 1]  # RDNA3 keeps a 16-bit result in one half of each register.
    result = c[:] if ".tied" in site.name else [site.builder.constant(width(16), None)] * 16
    result[half::2] = _multiply(site, tiling, a, b, c[half::2], out)
    return result


RULES: dict[str, Rule] = {
    "llvm.amdgcn.mfma.*": _mfma,
    "llvm.amdgcn.mfma.scale.*": _scaled_mfma,
    "llvm.amdgcn.wmma.*": _wmma,
}
