"""Which 16-bit halves of a VGPR an AMDGPU instruction reads and writes.

Whatever is not recognized reads both halves and, unless it plainly has a result, writes neither.
"""

import re
from typing import NamedTuple

from harness.llvm.targets.amdgpu.listing import MachineInstruction

NEITHER, LOW, HIGH, BOTH = 0, 1, 2, 3

D16_LOAD = re.compile(r"(?:global|flat|scratch|t?buffer|ds)_(?:load|read)_\w*d16(?!\w*_xy)\w*")

_VGPR = re.compile(r"(?<![\w.])v(?:(\d+)(?:\.([lh]))?|\[(\d+):(\d+)\])(?!\w)")
# Past 255, the operand holds the low bits of the number and a comment has all of it.
_HIGH_VGPR = re.compile(r"v(?:\d+|\[\d+:\d+\])(\.[lh])?\s*/\*(v[^*.]*)(?:\.[lh])?\*/")
_COMMA = re.compile(r",(?![^\[(]*[\])])")
_STORE = re.compile(r"_(?:store|write)")
_NARROW_STORE = re.compile(
    r"_(?:store|write)_(?:\w+_)?(?:byte|short|b8|b16|d16_x|d16_hi_x|d16\w*_format_x)(?:_|$)"
)
_HAS_RESULT = re.compile(r"v_(?!cmpx|nop)|\w+_(?:load|read)(?!\w*lds)|ds_\w*(?:rtn|permute|swizzle)")
_READS_RESULT = re.compile(r"v_(?:dual_|pk_)?(?:f?mac_|dot\dc|dot2acc|writelane|swap|permlane|smfmac|swmmac)")
_NARROW_SOURCES = re.compile(
    r"v_(?!pk_|dot|wmma|swmmac|mfma|smfmac|\w*_pk|\w*mix|sat_pk)\w+_(?:[fiub]|bf)16$"
)
_NARROW_RESULT = re.compile(r"v_cvt_(?:[fiu]|bf)16_|v_(?!pk_|cvt_|pack|\w*_[fiu]32_)\w+_(?:[fiub]|bf)16$")
_OP_SEL = re.compile(r"op_sel:\[([01,]+)\]")
_OP_SEL_HI = re.compile(r"op_sel_hi:\[([01,]+)\]")
_SDWA = re.compile(r"(dst|src0|src1)_sel:(\w+)")
_SDWA_HALVES = {"BYTE_0": LOW, "BYTE_1": LOW, "WORD_0": LOW, "BYTE_2": HIGH, "BYTE_3": HIGH, "WORD_1": HIGH}


class HalvesUsed(NamedTuple):
    reads: int
    writes: int
    zeroes: bool = False  # Whether the value that it writes is known to be zero.


def with_full_numbers(assembly: str) -> str:
    return _HIGH_VGPR.sub(lambda m: m[2] + (m[1] or ""), assembly)


def loaded(load: MachineInstruction) -> tuple[int, int] | None:
    """The register and the half that a D16 load fills."""
    register = _VGPR.match(load.operands)
    if not (register and register[1] and D16_LOAD.fullmatch(load.mnemonic)):
        return None
    return int(register[1]), HIGH if "_hi" in load.mnemonic or register[2] == "h" else LOW


def effect(instruction: MachineInstruction, register: int) -> HalvesUsed:
    mnemonic, text = instruction
    if " :: " in text:  # Two instructions, which both read before either writes.
        first, _, rest = text.partition(" :: ")
        second, _, rest = rest.partition(" ")
        a, b = (
            effect(MachineInstruction(mnemonic, first), register),
            effect(MachineInstruction(second, rest), register),
        )
        return HalvesUsed(a.reads | b.reads, a.writes | b.writes, a.zeroes or b.zeroes)
    operands = [operand.strip() for operand in _COMMA.split(text)]
    named = [_halves_named(operand, register) for operand in operands]
    if not any(named):
        return HalvesUsed(NEITHER, NEITHER)
    returns = "_atomic" in mnemonic and "buffer" not in mnemonic and re.search(r"\b(glc|sc0)\b|_RETURN", text)
    first_source = int(bool(returns or _HAS_RESULT.match(mnemonic)))
    reads = NEITHER
    for at in range(first_source, len(operands)):
        reads |= named[at] if named[at] != BOTH else _halves_read(instruction, operands, at)
    if not (first_source and named[0]):
        return HalvesUsed(reads, NEITHER)
    writes = named[0] if named[0] != BOTH else _halves_written(instruction)
    if _READS_RESULT.match(mnemonic):
        reads |= writes
    constant = _number(operands[1]) if re.match(r"v_(?:dual_)?mov_b", mnemonic) else None
    return HalvesUsed(reads, writes, constant == 0)


def _halves_named(operand: str, register: int) -> int:
    found = _VGPR.search(operand)
    if not found or not int(found[1] or found[3]) <= register <= int(found[1] or found[4]):
        return NEITHER
    return {"l": LOW, "h": HIGH}.get(found[2], BOTH)


def _halves_written(instruction: MachineInstruction) -> int:
    mnemonic, text = instruction
    if load := loaded(instruction):
        return load[1]
    if "UNUSED_PRESERVE" in text:
        return {"WORD_0": LOW, "WORD_1": HIGH}.get(dict(_SDWA.findall(text)).get("dst", ""), NEITHER)
    if "_mixlo_" in mnemonic or "_mixhi_" in mnemonic:
        return LOW if "_mixlo_" in mnemonic else HIGH
    if _NARROW_RESULT.match(mnemonic) and (selected := _OP_SEL.search(text)):
        return HIGH if selected[1].endswith("1") else LOW
    return BOTH


def _halves_read(instruction: MachineInstruction, operands: list[str], at: int) -> int:
    mnemonic, text = instruction
    if _STORE.search(mnemonic):
        is_data = at == (0 if "buffer" in mnemonic else 1)
        if is_data and _NARROW_STORE.search(mnemonic):
            return HIGH if "_hi" in mnemonic else LOW
        return BOTH
    if not mnemonic.startswith("v_"):
        return BOTH
    source = at - 1 - (at > 1 and "_co_" in mnemonic)
    if half := _SDWA_HALVES.get(dict(_SDWA.findall(text)).get(f"src{source}", "")):
        return half
    low_lane = HIGH if _bit(_OP_SEL, text, source, default=False) else LOW
    if _NARROW_SOURCES.match(mnemonic) and not (source == 2 and re.search(r"_[fiu]32_", mnemonic)):
        return low_lane
    if mnemonic.startswith("v_pk_") and mnemonic.endswith("16"):
        return low_lane | (HIGH if _bit(_OP_SEL_HI, text, source, default=True) else LOW)
    if "_mix" in mnemonic and _bit(_OP_SEL_HI, text, source, default=False):
        return low_lane
    bits = _bits_read(mnemonic.replace("v_dual_", "v_"), [_number(operand) for operand in operands], at)
    return (LOW if bits & 0xFFFF else NEITHER) | (HIGH if bits & 0xFFFF0000 else NEITHER)


def _bits_read(mnemonic: str, constants: list[int | None], at: int) -> int:
    """Recognizes the instructions with which compilers extract one half of a register."""
    match mnemonic, at, constants[1:]:
        case ("v_and_b32", 2, [int(mask), _]) | ("v_and_b32", 1, [_, int(mask)]):
            return mask
        case ("v_and_or_b32", 2, [int(mask), _, _]) | ("v_and_or_b32", 1, [_, int(mask), _]):
            return mask
        case ("v_lshlrev_b32", 2, [int(by), _]) | ("v_lshl_or_b32" | "v_lshl_add_u32", 1, [_, int(by), _]):
            return 0xFFFFFFFF >> (by & 31)
        case "v_lshrrev_b32" | "v_ashrrev_i32", 2, [int(by), _]:
            return 0xFFFFFFFF << (by & 31)
        case "v_bfe_u32" | "v_bfe_i32", 1, [_, int(offset), int(width)]:
            return ((1 << (width & 31)) - 1) << (offset & 31)
        case "v_perm_b32", 1 | 2, [_, _, int(selector)]:
            selectors = (selector & 0xFFFFFFFF).to_bytes(4, "little")
            first = 4 if at == 1 else 0  # Selectors 4 to 7 pick the bytes of the first source.
            chosen = [byte - first for byte in selectors]
            signs = any(8 <= byte < 12 for byte in selectors)
            return -1 if signs else sum({0xFF << 8 * byte for byte in chosen if 0 <= byte < 4})
    return -1


def _bit(modifier: re.Pattern[str], text: str, source: int, default: bool) -> bool:
    found = modifier.search(text)
    return found[1].split(",")[source : source + 1] == ["1"] if found else default


def _number(operand: str) -> int | None:
    return int(operand, 0) if re.fullmatch(r"0|-?[1-9]\d*|0x[0-9a-fA-F]+", operand) else None
