"""Lays out each window of NHWC images as a row, so that a convolution becomes a GEMM.

One thread moves one element. Padding is "same", and reads as 0.
"""

from llvmlite import ir

from harness import Case, Launch, family

from ._data import typed, unwritten
from ._lib.buffers import Buffer
from ._lib.builder import Kernel
from ._lib.magic import Divisor, magic_numbers
from ._lib.targets import TRIPLE, UNSUPPORTED
from ._lib.types import I32, SCALARS

WINDOWS = [
    {"filter": 3, "stride": 1, "dilation": 1},
    {"filter": 3, "stride": 1, "dilation": 2},
    {"filter": 7, "stride": 2, "dilation": 1},
]


def launch(case: Case) -> Launch:
    import numpy as np

    size, stride, dilation = (case.params[name] for name in ("filter", "stride", "dilation"))
    height, width, channels, reach = 3, 5, 3, dilation * (size // 2)
    images = typed(1 + np.arange(2 * height * width * channels), case.params["type"])
    padded = np.pad(
        images.reshape(2, height, width, channels), [(0, 0), (reach, reach), (reach, reach), (0, 0)]
    )
    ys, xs = (np.arange(0, end, stride)[:, None] + dilation * np.arange(size) for end in (height, width))
    windows = padded[:, ys[:, None, :, None], xs[None, :, None, :]].ravel()
    divisors = [number for each in (channels, len(ys), len(xs)) for number in magic_numbers(each)]
    arguments = [images, unwritten(windows), images.size, windows.size, height, width, *divisors]
    return Launch(grid=windows.size // 256 + 1, arguments=arguments, expect={1: windows}, tolerance=0)


@family(
    params=[
        {**window, "type": type_, "padding": padding}
        for window in WINDOWS
        for type_ in ("i8", "f16", "f32")
        for padding in ("select", "buffer")
    ],
    triple=TRIPLE,
    unsupported=UNSUPPORTED,
    launch=launch,
)
def im2col(case: Case) -> ir.Module:
    size, stride, dilation = (case.params[name] for name in ("filter", "stride", "dilation"))
    type_ = SCALARS[case.params["type"]]
    k = Kernel(case, "im2col", threads=256)
    images, out = k.input("images", type_), k.output("out", type_)
    image_count, out_count = k.scalar("images.count"), k.scalar("out.count")
    height, width = k.scalar("height"), k.scalar("width")
    channels, out_height, out_width = (Divisor.argument(k, n) for n in ("channels", "out.h", "out.w"))

    def coordinate(of_window: ir.Value, of_tap: ir.Value, name: str) -> ir.Value:
        corner = k.offset(of_window, stride, -dilation * (size // 2))
        return k.offset(of_tap, dilation, corner, name)

    at = k.global_id()
    with k.if_then(k.below(at, out_count)):
        rest, channel = channels.divmod(at)
        window, tap = k.split(rest, size * size)  # LLVM finds the magic numbers of a constant itself.
        tap_y, tap_x = k.split(tap, size)
        rest, out_x = out_width.divmod(window)
        image, out_y = out_height.divmod(rest)

        y, x = coordinate(out_y, tap_y, "y"), coordinate(out_x, tap_x, "x")
        inside = k.and_(k.below(y, height), k.below(x, width), "inside")
        source = k.offset(k.offset(k.offset(image, height, y), width, x), channels.value, channel, "source")
        if case.params["padding"] == "buffer":
            out[at] = Buffer(k, images, image_count).load(k.select(inside, source, image_count))
        else:
            out[at] = k.select(inside, images[k.select(inside, source, I32(0))], type_(None))
    return k.finish()
