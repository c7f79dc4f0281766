"""Combining one f32 from each thread. Every thread must take part, and every thread gets the result."""

from collections.abc import Callable

from llvmlite import ir

from .builder import Kernel
from .lds import Pool
from .types import F32, I32

Combine = Callable[[Kernel, ir.Value, ir.Value], ir.Value]


def wave_reduce(k: Kernel, value: ir.Value, combine: Combine, lanes: int | None = None) -> ir.Value:
    """A butterfly over each run of `lanes` lanes, by default the whole wave."""
    lane = k.urem(k.thread_id(), I32(k.arch.wave), "lane")
    distance = (lanes or k.arch.wave) // 2
    while distance:
        partner = k.shl(k.xor(lane, I32(distance)), I32(2), "partner")  # ds_bpermute counts in bytes.
        theirs = k.intrinsic("amdgcn.ds.bpermute", I32, partner, k.bitcast(value, I32), name="theirs")
        value = combine(k, value, k.bitcast(theirs, F32))
        distance //= 2
    return value


def block_reduce(k: Kernel, pool: Pool, value: ir.Value, combine: Combine) -> ir.Value:
    value, waves = wave_reduce(k, value, combine), k.threads // k.arch.wave
    if waves == 1:
        return value
    partials = pool.allocate(F32, waves)
    wave, lane = k.split(k.thread_id(), k.arch.wave)
    with k.if_then(k.below(lane, 1)):
        partials[wave] = value
    k.synchronize()
    return wave_reduce(k, partials[k.urem(lane, I32(waves))], combine, lanes=waves)
