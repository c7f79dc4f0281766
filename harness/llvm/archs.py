"""Facts about AMD GPU archs. An arch that is not listed has none, and is never guessed at."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Arch:
    wave_size: int
    """Lanes in a wave, unless a function's target features choose otherwise."""
    lds_bytes: int
    """The LDS that one work-group may use."""
    ecc: Literal["never", "selectable", "always"]
    """SRAM ECC. Where it is selectable it is on unless the arch is written with `:sramecc-`."""
    has_mode_bits: bool
    """Whether `amdgpu-ieee` and `amdgpu-dx10-clamp` mean anything."""


_KIB = 1024
_GCN = Arch(64, 64 * _KIB, "never", has_mode_bits=True)
_CDNA = Arch(64, 64 * _KIB, "selectable", has_mode_bits=True)
_RDNA = Arch(32, 64 * _KIB, "never", has_mode_bits=True)
_GFX1250 = Arch(32, 320 * _KIB, "always", has_mode_bits=False)
_RDNA4 = Arch(32, 64 * _KIB, "never", has_mode_bits=False)

ARCHS: dict[str, Arch] = {
    **dict.fromkeys(("gfx900", "gfx902", "gfx904", "gfx909", "gfx90c", "gfx9-generic"), _GCN),
    **dict.fromkeys(("gfx906", "gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx9-4-generic"), _CDNA),
    "gfx950": Arch(64, 160 * _KIB, "selectable", has_mode_bits=True),
    **{f"gfx{number}": _RDNA for number in (*range(1010, 1014), *range(1030, 1037))},
    **{f"gfx{number}": _RDNA for number in (*range(1100, 1104), *range(1150, 1155))},
    **dict.fromkeys(("gfx10-1-generic", "gfx10-3-generic", "gfx11-generic"), _RDNA),
    **dict.fromkeys(("gfx1170", "gfx1171", "gfx1172", "gfx11-7-generic"), _RDNA4),
    **dict.fromkeys(("gfx1200", "gfx1201", "gfx12-generic", "gfx1310", "gfx13-generic"), _RDNA4),
    **dict.fromkeys(("gfx1250", "gfx1251", "gfx12-5-generic"), _GFX1250),
}
_SHIPPED = dict(ARCHS)


def declared() -> dict[str, Arch]:
    """The entries that a project has added or replaced."""
    return {name: arch for name, arch in sorted(ARCHS.items()) if arch is not _SHIPPED.get(name)}


def split(arch: str) -> tuple[str, tuple[str, ...]]:
    """The processor and its features as LLVM writes them: `gfx90a:xnack+` gives `gfx90a` and `+xnack`."""
    processor, *features = arch.split(":")
    return processor, tuple(f[-1] + f[:-1] if f.endswith(("+", "-")) else f for f in features)


def facts(arch: str) -> Arch | None:
    return ARCHS.get(split(arch)[0])


def wave_size(arch: str) -> int | None:
    known = facts(arch)
    if known is None:
        return None
    features = split(arch)[1]
    return next((size for size in (32, 64) if f"+wavefrontsize{size}" in features), known.wave_size)


def has_ecc(arch: str) -> bool | None:
    known = facts(arch)
    if known is None:
        return None
    return known.ecc == "always" or (known.ecc == "selectable" and "-sramecc" not in split(arch)[1])
