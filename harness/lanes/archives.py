"""The `.npz` files of `golden run`."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness.lanes.errors import CannotRun
from harness.lanes.ir.formats import Array
from harness.lanes.machine.execution import MOST_BYTES
from harness.wording import listed

_HOW = "Write it with `np.savez(file, first, second, ...)`."


def load(file: Path) -> list[Array]:
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_BYTES + (1 << 20):
            raise CannotRun(
                f"{file} holds {size >> 20} MiB, and the limit is {MOST_BYTES >> 20}. Use smaller arrays."
            )
        with np.load(file) as arrays:
            names = [f"arr_{position}" for position in range(len(arrays.files))]
            if set(names) != set(arrays.files):
                raise CannotRun(f"{file} has {listed(arrays.files)}, and not arr_0, arr_1 and so on. {_HOW}")
            return [arrays[name] for name in names]
    except CannotRun, OSError:
        raise
    except Exception as error:  # A damaged file can fail in zipfile, zlib, tokenize or NumPy.
        raise CannotRun(f"{file} is not an .npz file of plain arrays ({error}). {_HOW}") from None


def save(file: Path, arrays: Mapping[str, Any]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as stream:  # Given a name, NumPy would add a suffix to it.
        np.savez(stream, **arrays)
