"""OpenCL kernels, each at O0 and at O2."""

import subprocess
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from behaviour.subjects import Build, Numbers, Subject, archs_for, kept
from harness.lanes.launch import Launch

SOURCE = Path(__file__).with_name("kernels.cl")


def product(size: int) -> Launch:
    numbers = Numbers()
    a, b = numbers.normal(size, size), numbers.normal(size, size)
    return Launch((size // 16, size // 16), None, [a, b, np.zeros_like(a), size], {2: a @ b})


def launches() -> dict[str, Launch]:
    numbers, blank = Numbers(), np.zeros_like
    x, y, whole = numbers.normal(256), numbers.normal(256), numbers.whole(-500, 500, 256)
    pixels, image = numbers.whole(0, 256, 1536, dtype="u1"), numbers.normal(20, 28)
    shorts, bodies = numbers.whole(-999, 999, 20, 28, dtype="i2"), numbers.normal(40, 4)

    windows = sliding_window_view(np.pad(image, 1, "edge"), (3, 3))
    blurred = (windows * [[1, 2, 1], [2, 5, 2], [1, 3, 1]]).sum((2, 3)) / 18
    ways = bodies[None, :, :3] - bodies[:, None, :3]
    pulls = (ways * (bodies[:, 3] * ((ways**2).sum(2) + 0.25) ** -1.5)[..., None]).sum(1)
    matrix = numbers.normal(50, 30, dtype="f8") * (numbers.normal(50, 30) > 0.8)
    starts = np.append(0, np.count_nonzero(matrix, axis=1).cumsum()).astype("i4")
    vector, ordered = numbers.normal(30, dtype="f8"), np.sort(whole[:100])
    sparse = [starts, matrix.nonzero()[1].astype("i4"), matrix[matrix != 0], vector, np.zeros(50), 50]
    checksums = [zlib.crc32(row.tobytes()) for row in pixels.reshape(-1, 6)]
    medians = np.median(sliding_window_view(x[:132], 5), axis=1)
    results = np.choose(whole & 3, [x + y, x * y, np.maximum(x, y), np.exp(-np.abs(x))])
    greys = np.minimum(pixels.reshape(-1, 4) @ np.array([77, 150, 29, 0]) // 200, 255)
    sums, counts = x.reshape(2, 128).sum(1), np.bincount(pixels // 8)
    return {
        "saxpy": Launch(4, 64, [x, y, 1.5, 200], {1: y + 1.5 * x * (np.arange(256) < 200)}),
        "product": product(32),
        "reduce": Launch(2, 128, [x, np.zeros(2, "f4"), 0, 256], {1: sums}),
        "scan": Launch(2, 128, [whole, blank(whole)], {1: whole.reshape(2, 128).cumsum(1)}),
        "bitonic": Launch(2, 128, [x], {0: np.sort(x.reshape(2, 128))}),
        "histogram": Launch(2, 128, [pixels, np.zeros(32, "u4"), 1536], {1: counts}),
        "blur": Launch((2, 3), (16, 8), [image, blank(image), 28, 20], {1: blurred}),
        "transpose": Launch((2, 2), None, [shorts, blank(shorts), 28, 20], {1: shorts.T}),
        "gravity": Launch(1, 64, [bodies, blank(bodies), 40, 0.5], {1: np.pad(pulls, ((0, 0), (0, 1)))}),
        "sparse": Launch(1, 64, sparse, {4: matrix @ vector}),
        "search": Launch(2, 128, [ordered, whole, blank(whole), 100], {2: ordered.searchsorted(whole)}),
        "checksum": Launch(2, 128, [pixels, np.zeros(256, "u4")], {1: checksums}),
        "median": Launch(2, 64, [x, np.zeros(128, "f4")], {1: medians}),
        "calculate": Launch(2, 128, [np.stack([whole.view("f4"), x, y], 1), blank(x)], {1: results}),
        "grey": Launch(4, 128, [pixels, np.zeros(384, "u1"), 384], {1: greys}),
    }


def compiled(source: Path, name: str, arch: str, level: str) -> str:
    command = ["clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", f"-{level}"]
    command += [f"-D{name}_", "-S", "-emit-llvm", str(source), "-o", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def subjects(folder: Path, source: Path, kernels: dict[str, Launch]) -> Iterator[Subject]:
    for index, (name, launch) in enumerate(kernels.items()):
        for arch in archs_for(index, 2):
            old, new = (
                Build(
                    kept(folder / f"{name}-{arch}-{level}.ll", partial(compiled, source, name, arch, level)),
                    launch,
                )
                for level in ("O0", "O2")
            )
            yield Subject("OpenCL, O0 to O2", name, arch, old, new)
