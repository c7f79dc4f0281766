"""A D16 load widens a value to 16 bits and writes one half of a register.

The other half is kept without SRAM ECC, and zeroed with it. Two families must agree on which archs have
ECC: the IR, which tells LLVM whether it may rely on the kept half, and an emulator's model of the register.
"""

from llvmlite import ir

from harness import Case, Launch, family
from harness.invariants import Subject, d16_safe_under_ecc

from ._data import typed, unwritten, whole_numbers
from ._lib.builder import Kernel, add_attributes
from ._lib.targets import ARCHS, TRIPLE, UNSUPPORTED
from ._lib.types import I8, I16, I32, vector

LOADS = {"load": ["u8", "i8", "b16"], "half": ["low", "high"]}


def d16_safe_on_llvm22(subject: Subject) -> list[str]:
    """This reads machine code, and the gate must pass where the embedded LLVM is the only one."""
    return d16_safe_under_ecc(subject) if subject.case.flavor == "llvm22" else []


def launch(case: Case) -> Launch:
    """The other half must be kept, with ECC or without."""
    load = case.params["load"]
    pairs = whole_numbers((256, 2), "i16") * 1001
    halves = whole_numbers(256, "i16", 1) * 257 if load == "b16" else whole_numbers(256, "i8", 1)
    expected = pairs.copy()
    expected[:, int(case.params["half"] == "high")] = typed(halves, "i16") & 0xFF if load == "u8" else halves
    return Launch(arguments=[pairs, halves, unwritten(expected)], expect={2: expected})


@family(params=LOADS, triple=TRIPLE, unsupported=UNSUPPORTED, invariants=[d16_safe_on_llvm22], launch=launch)
def d16_load(case: Case) -> ir.Module:
    """Replaces one half of each word."""
    load, half = case.params["load"], I32(1 if case.params["half"] == "high" else 0)
    k = Kernel(case, "d16_load", threads=256)
    add_attributes(k.function, f'"target-features"="{"+" if k.arch.sram_ecc else "-"}sramecc"')
    words, halves = k.input("words", I32), k.input("halves", I16 if load == "b16" else I8)
    out, at = k.output("out", I32), k.global_id()

    pair = k.bitcast(words[at], vector(I16, 2), "pair")
    widen = k.sext if load == "i8" else k.zext
    out[at] = k.bitcast(k.insert_element(pair, widen(halves[at], I16), half, "merged"), I32)
    return k.finish()


REGISTER = 0xAAAA5555  # Not zero, or keeping a half would look like zeroing it.
MEMORY = bytes([0x80, 0x81])  # With the sign bit set, or u8 would look like i8.


@family(kind="json", axes=["arch"], params=LOADS)
def d16_register(case: Case) -> dict[str, str]:
    load, shift = case.params["load"], 16 if case.params["half"] == "high" else 0
    value = int.from_bytes(MEMORY if load == "b16" else MEMORY[:1], "little", signed=load == "i8") & 0xFFFF
    kept = 0 if ARCHS[case.arch].sram_ecc else REGISTER & ~(0xFFFF << shift)
    return {
        "before": f"0x{REGISTER:08X}",
        "memory": MEMORY.hex(" "),
        "after": f"0x{kept | value << shift:08X}",
    }
