"""Softmax over attention scores, one wave per row. A row's length is a multiple of the wave's.

One pass finds the maximum and the sum together. The sum must be rescaled when the maximum grows, which
soon becomes rare, so the wave votes on whether to skip that.
"""

from llvmlite import ir

from harness import Case, Launch, family
from harness.invariants import ballot_fits_wave

from ._data import typed, unwritten, wave_size, whole_numbers
from ._lib.builder import Kernel
from ._lib.floats import exp2, maximum, plus, widen
from ._lib.magic import Divisor, magic_numbers
from ._lib.reductions import wave_reduce
from ._lib.targets import ARCHS, TRIPLE, UNSUPPORTED
from ._lib.types import F32, SCALARS
from ._lib.votes import wave_all

MASKED = F32(float("-inf"))
LOWEST = F32(-(2.0**127))  # Finite, so that a lane whose keys are all masked never computes ∞ − ∞.


def launch(case: Case) -> Launch:
    import numpy as np

    rows, queries, wave, type_ = 5, 3, wave_size(case.arch), case.params["type"]
    # The second stretch never beats the first, so the vote skips; the third does, so it does not.
    scores = whole_numbers((rows, 3 * wave), "f64") + np.repeat([0, -20, 2], wave)
    weights, divisor = np.exp(scores / 4), []
    if case.params["mask"] == "causal":
        weights *= np.arange(3 * wave) <= np.arange(rows)[:, None] % queries
        divisor = [*magic_numbers(queries)]
    expected = weights / weights.sum(axis=1, keepdims=True)
    out = unwritten(typed(expected, type_))
    arguments = [typed(scores, type_), out, 3 * wave, np.log2(np.e) / 4, *divisor]
    return Launch(grid=rows, arguments=arguments, expect={1: expected})


@family(
    params={"type": ["f16", "bf16", "f32"], "mask": ["none", "causal"]},
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    invariants=[ballot_fits_wave],
    launch=launch,
)
def attention_softmax(case: Case) -> ir.Module:
    type_, is_causal = SCALARS[case.params["type"]], case.params["mask"] == "causal"
    k = Kernel(case, "attention_softmax", threads=ARCHS[case.arch].wave)
    scores, out, keys = k.input("scores", type_), k.output("out", type_), k.scalar("keys")
    scale = k.scalar("scale", F32)  # The host folds log2(e) into it.
    row, lane = k.block_id(), k.thread_id()
    if is_causal:  # Rows run over the heads, and within a head over its queries.
        _, query = Divisor.argument(k, "queries").divmod(row)

    def score(key: ir.Value) -> ir.Value:
        scaled = k.fmul(widen(k, scores[k.offset(row, keys, key)]), scale, "score")
        return k.select(k.below(query, key), MASKED, scaled, "masked") if is_causal else scaled

    def rescaled(total: ir.Value, old_peak: ir.Value, new_peak: ir.Value) -> ir.Value:
        return k.fmul(total, exp2(k, k.fsub(old_peak, new_peak)), "rescaled")

    with k.loop(0, keys, k.arch.wave, carried=[LOWEST, F32(0)]) as loop:
        peak, total = loop.carried
        x = score(k.add(loop.index, lane, "key"))
        new_peak, skipped = maximum(k, peak, x), k.block
        with k.if_then(k.not_(wave_all(k, k.fcmp_ordered("<=", x, peak)))):
            smaller, taken = rescaled(total, peak, new_peak), k.block
        so_far = k.phi(F32, "so_far")
        so_far.add_incoming(total, skipped)
        so_far.add_incoming(smaller, taken)
        loop.carried = [new_peak, plus(k, so_far, exp2(k, k.fsub(x, new_peak)))]

    peak, total = loop.carried
    row_peak = wave_reduce(k, peak, maximum)
    inverse = k.fdiv(F32(1), wave_reduce(k, rescaled(total, peak, row_peak), plus), "inverse")

    with k.loop(0, keys, k.arch.wave) as loop:
        key = k.add(loop.index, lane, "key")
        weight = k.fmul(exp2(k, k.fsub(score(key), row_peak)), inverse, "weight")
        out[k.offset(row, keys, key)] = k.fptrunc(weight, type_)
    return k.finish()
