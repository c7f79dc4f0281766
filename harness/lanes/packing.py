"""Launches as JSON. A worker packs them with the standard library alone, and the emulator unpacks them."""

import json
import sys
from ast import literal_eval
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from harness.errors import GoldenError
from harness.lanes.launch import Launch


def packed(launches: Sequence[Launch]) -> str:
    return json.dumps([_pack(launch) for launch in launches])


def _pack(launch: Launch) -> dict[str, Any]:
    arguments, expect, tolerance = launch.arguments, launch.expect, launch.tolerance
    if not isinstance(arguments, list | tuple):
        raise GoldenError(f"`arguments` is of type {type(arguments).__name__}. Give a list.")
    if not (isinstance(expect, Mapping) and all(type(position) is int for position in expect)):
        raise GoldenError("`expect` takes arrays by their position in `arguments`, as in {1: 2 * x}.")
    if not (tolerance is None or (isinstance(tolerance, Real) and 0 <= tolerance < 1)):
        raise GoldenError(f"`tolerance` is {tolerance!r}. Give a relative error, from 0 to below 1.")
    if not isinstance(launch.kernel, str | None):
        raise GoldenError(f"`kernel` is {launch.kernel!r}. Give the kernel's name.")
    # An array that is passed twice is one buffer, so it is written once.
    places = {id(value): position for position, value in enumerate(arguments)}
    return {
        "grid": _plain(launch.grid),
        "block": _plain(launch.block),
        "values": {position: _plain(arguments[position]) for position in places.values()},
        "arguments": [str(places[id(value)]) for value in arguments],
        "expect": {position: _plain(value) for position, value in expect.items()},
        "kernel": launch.kernel,
        "tolerance": None if tolerance is None else float(tolerance),
    }


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    if hasattr(value, "__array__") and "numpy" in sys.modules:
        array = sys.modules["numpy"].asarray(value)
        dtype = array.dtype
        if not (dtype.hasobject or dtype.kind in "US"):
            # NumPy's own codes cannot tell bf16 and the 8-bit floats from raw bytes.
            name = dtype.name if dtype.type.__module__.startswith("ml_dtypes") else dtype.str
            return _array(dtype.descr if dtype.names else name, array.shape, array.tobytes())
    else:
        with suppress(TypeError):
            view = memoryview(value)
            return _array(view.format, view.shape, view.tobytes())
    raise GoldenError(f"a launch holds {value!r:.40}. Give numbers, NumPy arrays or `array.array`s.")


def _array(type_: object, shape: object, data: bytes) -> dict[str, Any]:
    return {"type": repr(type_), "shape": shape, "data": b64encode(data).decode()}


def unpacked(text: str) -> list[Launch]:
    import ml_dtypes  # noqa: F401  It teaches NumPy the names of its types.
    import numpy as np

    def array(fields: dict[str, Any]) -> Any:
        if "data" not in fields:
            return fields
        dtype = np.lib.format.descr_to_dtype(literal_eval(fields["type"]))
        return np.frombuffer(b64decode(fields["data"]), dtype).reshape(fields["shape"])[()]

    try:
        return [
            Launch(
                each["grid"],
                each["block"],
                [each["values"][place] for place in each["arguments"]],
                {int(position): np.asarray(value) for position, value in each["expect"].items()},
                each["kernel"],
                each["tolerance"],
            )
            for each in json.loads(text, object_hook=array)
        ]
    except (TypeError, ValueError) as error:
        raise GoldenError(
            f"a launch has an array that NumPy cannot read ({error}). Use a plain one."
        ) from None
