"""How a process used one source file, as the bits of a number, and the fact that holds it.

The file's code objects are numbered in the order of `units`. Bit 0 says that line numbers were read,
and bit 1 that those which its classes hold were. Then each code object has two bits: that it ran, and that
it was read as data.
"""

import sys
from collections.abc import Iterator
from types import CodeType

LINES, CLASS_LINES = 1, 2
WHOLE = -1  # Every bit, so the file counts byte for byte.
# The numbering holds only for a Python that compiles the file to the same code.
PYTHON = f"{sys.hexversion:x}.{sys.flags.optimize}"


def ran(unit: int) -> int:
    return 4 << 2 * unit


def read(unit: int) -> int:
    return 8 << 2 * unit


def children(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType)]


def units(code: CodeType) -> Iterator[CodeType]:
    """A module, and the classes, functions, lambdas and comprehensions within it."""
    yield code
    for child in children(code):
        yield from units(child)


def question(path: str, use: int) -> str:
    return f"file {path}" if use == WHOLE else f"code:{PYTHON}:{use:x} {path}"


def is_code(kind: str) -> bool:
    return kind.startswith("code:")


def of(kind: str) -> int:
    """The use that a question's kind holds."""
    _, python, use = kind.split(":")
    return int(use, 16) if python == PYTHON else WHOLE
