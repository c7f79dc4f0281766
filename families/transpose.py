"""Transposes a matrix of whole tiles through LDS, so that both the loads and the stores are contiguous.

With `amax` each block also finds its tile's largest magnitude, as scaling to fp8 needs. That reduction
reuses the tile's bytes of the pool.
"""

from llvmlite import ir

from harness import Case, Launch, family
from harness.invariants import lds_fits

from ._data import typed, unwritten, whole_numbers
from ._lib.builder import Kernel
from ._lib.floats import maximum, widen
from ._lib.lds import Pool
from ._lib.magic import Divisor, magic_numbers
from ._lib.reductions import block_reduce
from ._lib.targets import TRIPLE, UNSUPPORTED
from ._lib.types import F32, SCALARS, size_of


def launch(case: Case) -> Launch:
    size = case.params["tile"]
    down, across = (2, 3) if size == 32 else (1, 2)
    source = whole_numbers((down * size, across * size), case.params["type"])
    source[5, 3], source[-1, -1] = -50, 70
    arguments, expect = [source, unwritten(source), *source.shape, *magic_numbers(across)], {1: source.T}
    if case.params["amax"]:
        amax = typed(abs(source).reshape(down, size, across, size).max(axis=(1, 3)), "f32")
        expect[len(arguments)] = amax
        arguments.append(unwritten(amax))
    return Launch(grid=down * across, arguments=arguments, expect=expect, tolerance=0)


@family(
    params={"tile": [32, 128], "type": ["f16", "f32"], "amax": [False, True]},
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    invariants=[lds_fits],
    launch=launch,
)
def transpose(case: Case) -> ir.Module:
    size, type_, wants_amax = case.params["tile"], SCALARS[case.params["type"]], case.params["amax"]
    k = Kernel(case, "transpose", threads=256)
    source, out = k.input("source", type_), k.output("out", type_)
    height, width = k.scalar("height"), k.scalar("width")
    tile_row, tile_column = Divisor.argument(k, "tiles_across").divmod(k.block_id())

    pool = Pool(k)
    pitch = size + 4 // size_of(type_)  # One bank of padding, so that a column's elements do not conflict.
    first_row, column = k.split(k.thread_id(), size)
    with pool.stage():
        tile = pool.allocate(type_, size * pitch)
        with k.loop(first_row, size, k.threads // size, carried=[F32(0)] if wants_amax else []) as reading:
            y, x = k.offset(tile_row, size, reading.index), k.offset(tile_column, size, column)
            tile[k.offset(reading.index, pitch, column)] = value = source[k.offset(y, width, x)]
            if wants_amax:
                magnitude = k.intrinsic("fabs.f32", F32, widen(k, value))
                reading.carried = [maximum(k, reading.carried[0], magnitude)]
        k.synchronize()
        with k.loop(first_row, size, k.threads // size) as writing:
            y, x = k.offset(tile_column, size, writing.index), k.offset(tile_row, size, column)
            out[k.offset(y, height, x)] = tile[k.offset(column, pitch, writing.index)]

    if wants_amax:
        largest = block_reduce(k, pool, reading.carried[0], maximum)
        with k.if_then(k.below(k.thread_id(), 1)):
            k.output("amax", F32)[k.block_id()] = largest
    return k.finish()
