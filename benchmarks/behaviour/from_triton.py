"""Triton's kernels, each at two tunings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from behaviour.subjects import Build, Numbers, Subject, archs_for, kept, softmax
from harness.lanes.launch import Launch

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e5m2
E4M3, E4M3_FNUZ = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz
_TYPES = {
    "float64": "fp64",
    "float32": "fp32",
    "float16": "fp16",
    "bfloat16": "bf16",
    "int32": "i32",
    "int8": "i8",
    "float8_e5m2": "fp8e5",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e4m3fnuz": "fp8e4b8",
}
_WITH_FP8 = ("gfx950", "gfx1201", "gfx1250")
COUNT = 1200
MODULE = "behaviour.triton_kernels"

Tuning = dict[str, int]


class Kernel(NamedTuple):
    function: str
    launch: Launch
    grid: Callable[[int], tuple[int, ...]]
    """For a value of BLOCK."""
    tunings: tuple[Tuning, Tuning]
    archs: tuple[str, ...] = ()
    """Those that have instructions of their own for it. By default, any three."""


def _uniform(seed: int, count: int) -> Any:
    """`tl.rand`: the first word of Philox 4x32 with ten rounds."""
    low = np.uint64(0xFFFFFFFF)
    a, keys = np.arange(count, dtype=np.uint64), np.array([seed, 0], np.uint64)
    b = c = d = np.zeros_like(a)
    for _ in range(10):
        first, second = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = second >> 32 ^ b ^ keys[0], second & low, first >> 32 ^ d ^ keys[1], first & low
        keys = keys + np.array([0x9E3779B9, 0xBB67AE85], np.uint64) & low
    signed = a.astype(np.uint32).view(np.int32)
    return np.where(signed < 0, ~signed, signed).astype("f4") * np.float32(4.6566127342e-10)


def elementwise(function: str, arguments: list[Any], expect: dict[int, Any]) -> Kernel:
    tunings = {"BLOCK": 1024, "num_warps": 4}, {"BLOCK": 256, "num_warps": 2}
    launch = Launch(arguments=arguments, expect=expect)
    return Kernel(function, launch, lambda block: (ceil(COUNT / block),), tunings)


def _quantize(x: Any, target: Any) -> Kernel:
    return elementwise("quantize", [x, np.zeros(COUNT, target), 96.0, COUNT], {1: np.clip(x * 96, -200, 200)})


def _swiglu(x: Any, y: Any, source: Any, target: Any) -> Kernel:
    gate, up = x.astype(source), y.astype(source)
    product = gate.astype("f8") / (1 + np.exp(-gate.astype("f8"))) * up.astype("f8")
    return elementwise("swiglu", [gate, up, np.zeros(COUNT, target), COUNT], {2: product})


def by_rows(function: str, rows: int, arguments: list[Any], expect: dict[int, Any], block: int) -> Kernel:
    tunings = {"BLOCK": 512, "num_warps": 4}, {"BLOCK": block, "num_warps": 2}
    return Kernel(function, Launch(arguments=arguments, expect=expect), lambda _: (rows,), tunings)


def _product(function: str, source: Any, target: Any, block: int) -> Kernel:
    numbers, (m, n, k) = Numbers(), (80, 96, 112)
    spread = 30 if source == "i1" else 1
    a, b = ((numbers.normal(*shape) * spread).astype(source) for shape in ((m, k), (k, n)))
    arguments = [a, b, np.zeros((m, n), target), m, n, k, k, n, n]
    launch = Launch(arguments=arguments, expect={2: a.astype("f8") @ b.astype("f8")})
    tunings = (
        {"BLOCK": 64, "DEPTH": 32, "num_warps": 4, "num_stages": 2},
        {"BLOCK": block, "DEPTH": 64, "num_warps": 2, "num_stages": 1},
    )
    if function == "persistent":
        return Kernel(function, launch, lambda _: (3,), tunings)
    return Kernel(function, launch, lambda block: (ceil(m / block) * ceil(n / block),), tunings)


def _attention() -> Kernel:
    numbers, length, scale = Numbers(), 80, 0.25
    q, k, v = (numbers.normal(2, length, 32, dtype="f2") for _ in range(3))
    scores = np.where(np.tri(length, dtype=bool), q.astype("f8") @ k.astype("f8").mT * scale, -np.inf)
    arguments = [q, k, v, np.zeros_like(q), np.zeros((2, length), "f4"), scale, length]
    expect = {3: softmax(scores) @ v, 4: np.log2(np.exp(scores).sum(-1))}
    tunings = {"BLOCK": 64, "KEYS": 32, "num_warps": 4}, {"BLOCK": 32, "KEYS": 16, "num_warps": 2}
    launch = Launch(arguments=arguments, expect=expect, tolerance=0.005)
    return Kernel("attention", launch, lambda block: (ceil(length / block), 2), tunings)


def kernels() -> dict[str, Kernel]:
    numbers, blank = Numbers(), np.zeros_like
    x, y, rows = numbers.normal(COUNT), numbers.normal(COUNT), numbers.normal(5, 400)
    dropped = np.where(_uniform(48, COUNT) > 0.25, x / 0.75, 0)
    halves, weight, bias = (rows + 1).astype("f2"), x[:400].astype("f2"), y[:400].astype("f2")
    mean, scale = halves.astype("f8").mean(1), 1 / np.sqrt(halves.astype("f8").var(1) + 0.01)
    normal = {1: (halves - mean[:, None]) * scale[:, None] * weight + bias, 4: mean, 5: scale}
    norm = [halves, blank(halves), weight, bias, np.zeros(5, "f4"), np.zeros(5, "f4"), 400, 400, 0.01]
    locked = [rows, np.zeros(400, "f4"), np.zeros(1, "i4"), 400, 400]
    return {
        "add": elementwise("add", [x, y, blank(x), COUNT], {2: x + y}),
        "softmax": by_rows("softmax", 2, [blank(rows), rows, 400, 400, 5, 400], {0: softmax(rows)}, 512),
        "dropout": elementwise("dropout", [x, blank(x), COUNT, 0.25, 48], {1: dropped}),
        "arcsine": elementwise("arcsine", [np.sin(x), blank(x), COUNT], {1: np.arcsin(np.sin(x))}),
        "swiglu_bf16": _swiglu(x, y, BF16, BF16),
        "quantize_fp8": _quantize(x, FP8),
        "layer_norm": by_rows("layer_norm", 5, norm, normal, 128),
        "locked_sum": by_rows("locked_sum", 5, locked, {1: rows.sum(0), 2: 0}, 512),
        "matmul": _product("matmul", "f2", "f2", 32),
        "matmul_bf16": _product("matmul", BF16, BF16, 64),
        "matmul_fp8": _product("matmul", FP8, "f2", 64),
        "persistent": _product("persistent", "f2", "f4", 32),
        "attention": _attention(),
        "matmul_e4m3": _product("matmul", E4M3, "f2", 32)._replace(archs=_WITH_FP8),
        "matmul_fnuz": _product("matmul", E4M3_FNUZ, "f2", 32)._replace(archs=("gfx942",)),
        "matmul_i8": _product("matmul", "i1", "i4", 32)._replace(archs=("gfx1151", *_WITH_FP8)),
        "matmul_f64": _product("matmul", "f8", "f8", 32)._replace(archs=("gfx942",)),
        "quantize_e4m3": _quantize(x, E4M3)._replace(archs=_WITH_FP8),
        "quantize_fnuz": _quantize(x, E4M3_FNUZ)._replace(archs=("gfx942",)),
        "widen_e4m3": _swiglu(x, y, E4M3, "f4")._replace(archs=_WITH_FP8),
        "widen_fnuz": _swiglu(x, y, E4M3_FNUZ, "f4")._replace(archs=("gfx942",)),
    }


def _compile(module: str, kernel: Kernel, tuning: Tuning, arch: str) -> str:
    """Specialized as Triton's launcher would for these arguments, all of which are multiples of 16."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    function, signature, facts = getattr(import_module(module), kernel.function), {}, {}
    for position, (name, value) in enumerate(zip(function.arg_names, kernel.launch.arguments, strict=False)):
        if isinstance(value, np.ndarray):
            signature[name] = "*" + _TYPES[value.dtype.name]
            facts[(position,)] = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
        else:
            signature[name] = "fp32" if isinstance(value, float) else "i32"
            if isinstance(value, int) and value % 16 == 0:
                facts[(position,)] = [["tt.divisibility", 16]]
    constants = {name: value for name, value in tuning.items() if name.isupper()}
    options = {name: value for name, value in tuning.items() if name.islower()}
    source = ASTSource(function, signature | dict.fromkeys(constants, "constexpr"), constants, facts)
    target = GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
    return str(triton.compile(source, target=target, options=options).asm["llir"])


def subjects(folder: Path, module: str, chosen: dict[str, Kernel]) -> Iterator[Subject]:
    for index, (name, kernel) in enumerate(chosen.items()):
        for arch in kernel.archs or archs_for(index, 3):
            old, new = (
                Build(
                    kept(
                        folder / f"{name}-{arch}-{side}.ll", partial(_compile, module, kernel, tuning, arch)
                    ),
                    replace(kernel.launch, grid=kernel.grid(tuning["BLOCK"])),
                )
                for side, tuning in zip(("old", "new"), kernel.tunings, strict=True)
            )
            yield Subject("Triton, retuned", name, arch, old, new)
