"""Operations on a constant that a compiler rewrites into each other, such as `mul` by 8 and `shl` by 3."""

import re
import struct
from functools import lru_cache
from typing import NamedTuple

from harness.kinds.outline import SLOT

# For each operation: what it computes, and how it spells the constant.
_FORMS = {
    "mul": ("product", "by 2^k"),
    "shl": ("product", "by k"),
    "udiv": ("quotient", "by 2^k"),
    "sdiv": ("quotient", "by 2^k"),
    "lshr": ("quotient", "by k"),
    "ashr": ("quotient", "by k"),
    "urem": ("remainder", "by 2^k"),
    "srem": ("remainder", "by 2^k"),
    "and": ("remainder", "with 2^k - 1"),
    "add": ("sum", "of c"),
    "sub": ("sum", "of -c"),
    "fdiv": ("scaling", "by c"),
    "fmul": ("scaling", "by 1/c"),
}
ALTERNATIVES = frozenset(_FORMS)
_COMMUTATIVE = ("mul", "and", "add", "fmul")
_OPERAND = r"\0|[-\w.+]+|splat ?\(\w+ [-\w.+]+\)"
_BINARY = re.compile(rf"\0 = (\w+)((?: [a-z]+)*) (\w+|<\d+ x \w+>) ({_OPERAND}), ({_OPERAND})")
_WIDEST_SHIFT = 128


class WithConstant(NamedTuple):
    operation: str
    flags: str
    constant: str
    meaning: tuple[str, str, float]  # Equal for two lines if one is a rewrite of the other.

    @property
    def form(self) -> str:
        return f"{self.operation} {_FORMS[self.operation][1]}"


@lru_cache(maxsize=1024)
def are_alternatives(one: str, other: str) -> bool:
    """Whether two operations compute the same sort of thing from differently spelt constants."""
    ours, theirs = _FORMS.get(one), _FORMS.get(other)
    return bool(ours and theirs and ours[0] == theirs[0] and ours[1] != theirs[1])


def with_constant(operation: str, shape: str) -> WithConstant | None:
    if operation not in _FORMS or not (parts := _BINARY.fullmatch(shape)):
        return None
    _, flags, kind, value, constant = parts.groups()
    if operation in _COMMUTATIVE and constant == SLOT:
        value, constant = constant, value
    constant = constant.rpartition(" ")[2].removesuffix(")")
    if value != SLOT or (number := _effective(operation, constant)) is None:
        return None
    return WithConstant(operation, flags, constant, (_FORMS[operation][0], kind, number))


def _effective(operation: str, constant: str) -> float | None:
    """Returns the factor, divisor, modulus or summand that the constant stands for."""
    if operation in ("fdiv", "fmul"):
        if not (number := float_value(constant)):
            return None
        # Rounded to the precision of a `float`.
        return float(f"{1 / number if operation == 'fdiv' else number:.6g}")
    if not re.fullmatch(r"-?\d{1,40}", constant):
        return None
    whole = int(constant)
    if _FORMS[operation][1] == "by k":
        return 1 << whole if 0 <= whole <= _WIDEST_SHIFT else None
    if operation == "and":
        return None if whole & (whole + 1) else whole + 1
    return -whole if operation == "sub" else whole


@lru_cache(maxsize=4096)
def float_value(literal: str) -> float | None:
    """Reads any of LLVM's spellings of a `half`, `float` or `double` constant."""
    if bits := re.fullmatch(r"(?:f?0x|0xH)([0-9A-F]{4}|[0-9A-F]{8}|[0-9A-F]{16})", literal):
        code = {4: ">e", 8: ">f", 16: ">d"}[len(bits[1])]
        return float(struct.unpack(code, bytes.fromhex(bits[1]))[0])
    return float(literal) if re.fullmatch(r"[-+]?(\d+\.\d*(e[-+]?\d+)?|inf)", literal) else None
