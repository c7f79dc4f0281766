"""What the library knows about each arch and each release of LLVM."""

from dataclasses import dataclass

TRIPLE = "amdgcn-amd-amdhsa"
UNSUPPORTED = {"gfx1250/llvm20": "LLVM 20 does not know gfx1250"}

KIB = 1024


@dataclass(frozen=True)
class Arch:
    isa: str
    wave: int
    lds_bytes: int
    sram_ecc: bool


# The invariants have their own table, so a mistake in this one cannot excuse itself.
ARCHS = {
    "gfx90a": Arch("cdna2", wave=64, lds_bytes=64 * KIB, sram_ecc=True),
    "gfx942": Arch("cdna3", wave=64, lds_bytes=64 * KIB, sram_ecc=True),
    "gfx950": Arch("cdna4", wave=64, lds_bytes=160 * KIB, sram_ecc=True),
    "gfx1151": Arch("rdna3", wave=32, lds_bytes=64 * KIB, sram_ecc=False),
    "gfx1201": Arch("rdna4", wave=32, lds_bytes=64 * KIB, sram_ecc=False),
    "gfx1250": Arch("gfx125", wave=32, lds_bytes=320 * KIB, sram_ecc=True),
}

LLVM_VERSIONS = {"llvm20": 20, "llvm22": 22, "llvm23": 23}


def data_layout(llvm: int) -> str:
    mangling, resource = ("-m:e", "p8:128:128:128:48") if llvm >= 22 else ("", "p8:128:128")
    return (
        f"e{mangling}-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32"
        f"-{resource}-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256"
        "-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
    )
