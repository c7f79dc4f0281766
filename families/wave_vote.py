"""Each lane learns how its wave voted on `values[id] > 0`. Lanes past the end take no part."""

from llvmlite import ir

from harness import Case, Launch, family
from harness.invariants import ballot_fits_wave

from ._data import typed, unwritten, wave_size
from ._lib.builder import Kernel
from ._lib.targets import TRIPLE, UNSUPPORTED
from ._lib.types import I32
from ._lib.votes import wave_all, wave_all_active, wave_any, wave_count

VOTES = {"all": wave_all, "all_active": wave_all_active, "any": wave_any, "count": wave_count}


def launch(case: Case) -> Launch:
    """One wave for each way to vote. The last has three inactive lanes."""
    wave, block = wave_size(case.arch), case.params["block"]
    yes, no = [1] * (wave - 1), [0] * (wave - 1)
    waves = [[*yes, 1], [0, *yes], [*yes, -1], [*no, 1], [*no, 0], yes[2:]]

    def result(values: list[int]) -> int:
        count = sum(value > 0 for value in values)
        results = {"all": count == wave, "all_active": count == len(values), "any": count > 0, "count": count}
        return results[case.params["op"]]

    values = typed([value for each in waves for value in each], "i32")
    expected = typed([result(each) for each in waves for _ in each], "i32")
    arguments = [values, unwritten(expected), len(values)]
    return Launch(grid=len(values) // block + 1, arguments=arguments, expect={1: expected})


@family(
    params={"op": list(VOTES), "block": [32, 64, 256]},
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    invariants=[ballot_fits_wave],
    launch=launch,
)
def wave_vote(case: Case) -> ir.Module:
    k = Kernel(case, "wave_vote", threads=case.params["block"])
    values, results, count = k.input("values", I32), k.output("results", I32), k.scalar("count")

    at = k.global_id()
    with k.if_then(k.below(at, count)):
        positive = k.icmp_signed(">", values[at], I32(0), "positive")
        results[at] = k.zext(VOTES[case.params["op"]](k, positive), I32)
    return k.finish()
