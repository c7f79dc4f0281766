"""Reduces each row to one f32, one block per row. A block of one wave needs no LDS."""

from llvmlite import ir

from harness import Case, Launch, family
from harness.invariants import lds_fits

from ._data import typed, unwritten, whole_numbers
from ._lib.builder import Kernel
from ._lib.floats import maximum, plus, widen
from ._lib.lds import Pool
from ._lib.reductions import block_reduce
from ._lib.targets import TRIPLE, UNSUPPORTED
from ._lib.types import F32, SCALARS

OPS = {"sum": (plus, F32(0)), "max": (maximum, F32(float("-inf")))}


def launch(case: Case) -> Launch:
    """Rows end within a stride of the block. The second is all negative, and its maximum comes last."""
    width = case.params["block"] + 44
    rows = whole_numbers((2, width), "f32")
    rows[1] -= 20
    rows[0, width // 2], rows[1, -1] = 50, -3
    expected = rows.sum(axis=1) if case.params["op"] == "sum" else rows.max(axis=1)
    arguments = [typed(rows, case.params["type"]), unwritten(expected), width]
    return Launch(grid=2, arguments=arguments, expect={1: expected}, tolerance=0)


@family(
    params={"op": list(OPS), "type": ["f16", "f32"], "block": [64, 256, 1024]},
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    invariants=[lds_fits],
    launch=launch,
)
def reduction(case: Case) -> ir.Module:
    combine, identity = OPS[case.params["op"]]
    k = Kernel(case, "reduction", threads=case.params["block"])
    rows, out, width = k.input("rows", SCALARS[case.params["type"]]), k.output("out", F32), k.scalar("width")
    row, thread = k.block_id(), k.thread_id()

    with k.loop(thread, width, k.threads, carried=[identity]) as loop:
        loop.carried = [combine(k, loop.carried[0], widen(k, rows[k.offset(row, width, loop.index)]))]
    result = block_reduce(k, Pool(k), loop.carried[0], combine)
    with k.if_then(k.below(thread, 1)):
        out[row] = result
    return k.finish()
