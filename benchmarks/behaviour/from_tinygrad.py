"""tinygrad's operations: each against itself after `opt -O3`, and with its optimizer off and on."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from behaviour.subjects import Build, Numbers, Subject, archs_for, kept
from harness.lanes.launch import Launch

TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'


class Operation(NamedTuple):
    """Each is one kernel."""

    inputs: list[Any]
    on_tensors: Callable[..., Any]
    on_arrays: Callable[..., Any] | None = None
    """By default, the same expression."""


def _windows(a: Any, size: int) -> Any:
    return sliding_window_view(a, (size, size), (-2, -1))


def operations() -> dict[str, Operation]:
    numbers = Numbers()
    x, y, square, row = (numbers.normal(*shape) for shape in ((24, 64), (24, 64), (64, 64), (64,)))
    i, j, picks = numbers.whole(-900, 900, 24, 64), numbers.whole(1, 30, 24, 64), numbers.whole(0, 24, 16)
    image, filters = numbers.normal(1, 3, 10, 10), numbers.normal(4, 3, 3, 3)
    half, size = square.astype("f2"), np.abs(x) + 0.1
    return {
        "add": Operation([x, y], lambda a, b: a + b),
        "broadcast": Operation([x, row], lambda a, b: a * b - 2),
        "divide": Operation([x, size], lambda a, b: a / b),
        "relu": Operation([x], lambda a: a.relu(), lambda a: np.maximum(a, 0)),
        "sigmoid": Operation([x], lambda a: a.sigmoid(), lambda a: 1 / (1 + np.exp(-a))),
        "tanh": Operation([x], lambda a: a.tanh(), np.tanh),
        "gelu": Operation(
            [x], lambda a: a.gelu(), lambda a: a / 2 * (1 + np.tanh(0.7978845608 * (a + 0.044715 * a**3)))
        ),
        "exp": Operation([x], lambda a: a.exp(), np.exp),
        "log": Operation([size], lambda a: a.log(), np.log),
        "sqrt": Operation([size], lambda a: a.sqrt(), np.sqrt),
        "sin": Operation([x], lambda a: a.sin(), np.sin),
        "power": Operation([size, y], lambda a, b: a**b),
        "clip": Operation([x], lambda a: a.clip(-0.5, 1)),
        "where": Operation([x, y], lambda a, b: (a > b).where(a, -b), lambda a, b: np.where(a > b, a, -b)),
        "floor": Operation([x], lambda a: (a * 4).floor(), lambda a: np.floor(a * 4)),
        "to_half": Operation([x], lambda a: a.half(), lambda a: a.astype("f2")),
        "to_int": Operation([x], lambda a: (a * 50).int(), lambda a: (a * 50).astype("i4")),
        "quotient": Operation([i, j], lambda a, b: a // b + a % 7),
        "bits": Operation([i, j], lambda a, b: (a ^ b) << 3 | a & 5),
        "transpose": Operation([x], lambda a: a.T.contiguous(), lambda a: a.T),
        "pad": Operation(
            [x], lambda a: a.pad(((1, 3), (2, 2))) + 1, lambda a: np.pad(a, ((1, 3), (2, 2))) + 1
        ),
        "flip": Operation([x], lambda a: a.flip(1)[:, ::2].contiguous(), lambda a: a[:, ::-2]),
        "concatenate": Operation(
            [x, y], lambda a, b: a.cat(b, dim=1).contiguous(), lambda a, b: np.hstack([a, b])
        ),
        "triangle": Operation([square], lambda a: a.tril(), np.tril),
        "gather": Operation([x, picks], lambda a, b: a[b]),
        "sum_rows": Operation([x], lambda a: a.sum(1)),
        "sum_all": Operation([x], lambda a: a.sum()),
        "max_columns": Operation([x], lambda a: a.max(0)),
        "mean_square": Operation([x, y], lambda a, b: ((a - b) ** 2).mean(1)),
        "cumsum": Operation([x], lambda a: a.cumsum(1)),
        "matvec": Operation([row, square], lambda a, b: a @ b),
        "matmul": Operation([x, square], lambda a, b: a @ b),
        "matmul_half": Operation([half, half.T.copy()], lambda a, b: a @ b),
        "convolution": Operation(
            [image, filters],
            lambda a, b: a.conv2d(b),
            lambda a, b: np.einsum("nchwij,ocij->nohw", _windows(a, 3), b),
        ),
        "max_pool": Operation(
            [image], lambda a: a.max_pool2d(), lambda a: _windows(a, 2)[:, :, ::2, ::2].max((-2, -1))
        ),
    }


def _render(operation: Operation, arch: str, is_tuned: bool) -> str:
    """As JSON: the IR, its launch, and which input each parameter after the output is."""
    os.environ["DEV"] = "NULL"  # Nothing is run.
    from tinygrad import Context, Tensor
    from tinygrad.codegen import to_program
    from tinygrad.device import Compiler
    from tinygrad.helpers import Target
    from tinygrad.renderer.llvmir import AMDLLVMRenderer
    from tinygrad.uop.ops import Ops

    renderer = AMDLLVMRenderer(Target("AMD", "LLVM", arch))
    renderer.compiler = Compiler()  # Only the IR is wanted.
    inputs = [Tensor.empty(*each.shape, dtype=each.dtype.name) for each in operation.inputs]
    buffers = [each.uop.base for each in inputs]
    (call,) = operation.on_tensors(*inputs).schedule_linear().src
    with Context(NOOPT=int(not is_tuned)):
        program = to_program(call.src[0], renderer)
    text = TRIPLE + next(each.arg for each in program.src if each.op is Ops.SOURCE)
    order = [buffers.index(each.base) for each in call.src[2:]]
    return json.dumps([text, program.arg.global_size, program.arg.local_size, order])


def _optimized(text: str, arch: str) -> str:
    """The verifier refuses the address space of tinygrad's `alloca`, which the optimizer removes."""
    command = ["opt-22", "-O3", "-S", "-disable-verify", f"-mcpu={arch}"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def _build(file: Path, operation: Operation, arch: str, is_tuned: bool) -> Build:
    text, grid, block, order = json.loads(kept(file, partial(_render, operation, arch, is_tuned)))
    expected = np.asarray((operation.on_arrays or operation.on_tensors)(*operation.inputs))
    arguments = [np.zeros(expected.size, expected.dtype), *(operation.inputs[at] for at in order)]
    return Build(text, Launch(grid, block, arguments, {0: expected}))


def subjects(folder: Path, chosen: dict[str, Operation]) -> Iterator[Subject]:
    for index, (name, operation) in enumerate(chosen.items()):
        arch = archs_for(index, 1)[0].replace("gfx90a", "gfx942").replace("gfx1250", "gfx1100")
        tuned = _build(folder / f"{name}-{arch}.json", operation, arch, is_tuned=True)
        optimized = kept(folder / f"{name}-{arch}-O3.ll", partial(_optimized, tuned.text, arch))
        yield Subject("tinygrad, after opt -O3", name, arch, tuned, Build(optimized, tuned.launch))
        plain = _build(folder / f"{name}-{arch}-plain.json", operation, arch, is_tuned=False)
        yield Subject("tinygrad, retuned", name, arch, plain, tuned)
