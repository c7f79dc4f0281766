"""What must hold of an artifact whatever was blessed. docs/invariants.md describes each."""

from harness.invariants.ballot import ballot_fits_wave
from harness.invariants.d16 import d16_safe_under_ecc
from harness.invariants.lds import lds_fits
from harness.invariants.modes import mode_attributes_agree
from harness.invariants.subject import Invariant, Subject, violations

__all__ = [
    "Invariant",
    "Subject",
    "ballot_fits_wave",
    "d16_safe_under_ecc",
    "lds_fits",
    "mode_attributes_agree",
    "violations",
]
