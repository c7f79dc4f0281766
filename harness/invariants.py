"""What must hold of an artifact whatever was blessed. docs/invariants.md describes each."""

from harness.llvm.subject import Invariant, Subject, violations
from harness.llvm.targets.amdgpu.ballot import ballot_fits_wave
from harness.llvm.targets.amdgpu.d16 import d16_safe_under_ecc
from harness.llvm.targets.amdgpu.lds import lds_fits
from harness.llvm.targets.amdgpu.modes import mode_attributes_agree

__all__ = [
    "Invariant",
    "Subject",
    "ballot_fits_wave",
    "d16_safe_under_ecc",
    "lds_fits",
    "mode_attributes_agree",
    "violations",
]

VERSIONS: dict[Invariant, int] = {
    ballot_fits_wave: 1,
    d16_safe_under_ecc: 1,
    lds_fits: 2,
    mode_attributes_agree: 2,
}
"""Pin files name a shipped invariant with its version. Raise that whenever it judges any text differently."""
