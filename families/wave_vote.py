"""Each lane learns how its wave voted on `values[id] > 0`. Lanes past the end take no part."""

from llvmlite import ir

from harness import Case, family
from harness.invariants import ballot_fits_wave

from ._lib.builder import Kernel
from ._lib.targets import TRIPLE, UNSUPPORTED
from ._lib.types import I32
from ._lib.votes import wave_all, wave_all_active, wave_any, wave_count

VOTES = {"all": wave_all, "all_active": wave_all_active, "any": wave_any, "count": wave_count}


@family(
    params={"op": list(VOTES), "block": [32, 64, 256]},
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    invariants=[ballot_fits_wave],
)
def wave_vote(case: Case) -> ir.Module:
    k = Kernel(case, "wave_vote", threads=case.params["block"])
    values, results, count = k.input("values", I32), k.output("results", I32), k.scalar("count")

    at = k.global_id()
    with k.if_then(k.below(at, count)):
        positive = k.icmp_signed(">", values[at], I32(0), "positive")
        results[at] = k.zext(VOTES[case.params["op"]](k, positive), I32)
    return k.finish()
