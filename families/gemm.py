"""C = A·Bᵀ from f16 into f32, one wave per tile. Matrices are row-major, in whole tiles."""

from itertools import product

from llvmlite import ir

from harness import Case, Launch, family

from ._data import typed, unwritten, whole_numbers
from ._lib.buffers import Buffer
from ._lib.builder import Kernel
from ._lib.magic import Divisor, magic_numbers
from ._lib.matrix import largest_instruction
from ._lib.targets import ARCHS, TRIPLE, UNSUPPORTED
from ._lib.types import F16, F32, I32, vector


def launch(case: Case) -> Launch:
    """Two tiles down, three across and two deep."""
    tile_m, tile_n, tile_k = case.params["tile"]
    m, n, depth = 2 * tile_m, 3 * tile_n, 2 * tile_k
    a, b = whole_numbers((m, depth), "f16"), whole_numbers((n, depth), "f16", 1)
    c = typed(typed(a, "i32") @ typed(b, "i32").T, "f32")
    arguments = [a, b, unwritten(c), m, n, depth, *magic_numbers(3)]
    return Launch(grid=6, arguments=arguments, expect={2: c}, tolerance=0)


@family(
    params={"tile": [(16, 16, 16), (16, 16, 32), (16, 32, 32), (32, 32, 16)], "loads": ["global", "buffer"]},
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    launch=launch,
)
def gemm(case: Case) -> ir.Module:
    tile_m, tile_n, tile_k = case.params["tile"]
    k = Kernel(case, "gemm", threads=ARCHS[case.arch].wave)
    mma = largest_instruction(k, tile_m, tile_n, tile_k)
    a_array, b_array, c = k.input("a", F16), k.input("b", F16), k.output("c", F32)
    m, n, depth = k.scalar("m"), k.scalar("n"), k.scalar("k")
    tile_row, tile_column = Divisor.argument(k, "tiles_across").divmod(k.block_id())
    a, b = (
        Buffer(k, array, k.mul(length, depth)) if case.params["loads"] == "buffer" else array
        for array, length in ((a_array, m), (b_array, n))
    )

    # The tile is a grid of fragments, each the result of one instruction.
    group, lane = k.split(k.thread_id(), mma.size)
    tops = [k.offset(tile_row, tile_m, top, "top") for top in range(0, tile_m, mma.size)]
    rows = [k.add(top, lane, "row") for top in tops]
    first_column = k.offset(tile_column, tile_n, lane)
    columns = [k.add(first_column, I32(left), "column") for left in range(0, tile_n, mma.size)]
    elements = mma.size * mma.size // k.arch.wave
    zeros = [vector(F32, elements)(None)] * (len(rows) * len(columns))

    first_depth = mma.first_depth(k, group)
    with k.loop(0, depth, tile_k, carried=zeros) as loop:
        for step in range(0, tile_k, mma.depth):
            at = k.add(k.add(loop.index, I32(step)), first_depth, "at")
            of_a = [a.load(k.offset(row, depth, at), mma.width) for row in rows]
            of_b = [b.load(k.offset(column, depth, at), mma.width) for column in columns]
            pairs = zip(product(of_a, of_b), loop.carried, strict=True)
            loop.carried = [mma.multiply_add(k, *factors, total) for factors, total in pairs]

    for (top, column), fragment in zip(product(tops, columns), loop.carried, strict=True):
        for element in range(elements):
            row = k.add(top, mma.result_row(k, group, element))
            c[k.offset(row, n, column)] = k.extract_element(fragment, I32(element))
    return k.finish()
