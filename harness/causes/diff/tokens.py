"""The tokens of a line: which of them changed, and which are mere types or constants."""

import re
from enum import Enum, auto
from functools import lru_cache

from rapidfuzz.distance import Indel

from harness.causes.diff.sequences import common, gaps
from harness.kinds.outline import SLOT

_MANGLED = r"\.(?:(?:nx)?v\d+)?(?:[ip]\d+|b?f16|f32|f64)\b"
TOKEN = re.compile(
    rf'"[^"]*"|@llvm(?:(?!{_MANGLED})\.\w+)*|{_MANGLED}|<\d+ x|addrspace\(\d+\)|\b[vsa]\[\d+:\d+\]'
    r"|[@%!]?[-\w$.][-+\w$.]*|\S"
)
# A space, then `-?\d+`. It looks behind only after the first character, which `re` can then find quickly.
INTEGER = re.compile(r"([-\d](?<= .)\d*+(?<=\d))(?=[,)\]>]|$)")
REGISTER = re.compile(r"(?<![\w.$@%])(?:[vsa]|ttmp|%(?:r[sdq]?|fd?|p))(?:\d+\b|\[\d+:\d+\])")
INTRINSIC = re.compile(rf"(@llvm(?:(?!{_MANGLED})\.\w+)*)((?:{_MANGLED})*)\(")
_TYPE = re.compile(rf"i\d+|half|bfloat|float|double|fp128|ptr|addrspace\(\d+\)|<\d+ x|%[-\w$.]+|{_MANGLED}")
_CONSTANT = re.compile(
    r"""
    -?\d[-+\w.]* | ".*" | true | false | null | zeroinitializer | @(?!llvm)[-\w$.]+
    | [vsa](\d+|\[\d+:\d+\])                   # A register.
    | f0x[0-9A-F]+ | -?inf                      # A float, since LLVM 23.
    | [.A-Za-z_]\w*\.[A-Za-z_][\w.]*            # An assembler's symbol.
    | amdg[\w.]+-[-\w.]+                        # A target.
    """,
    re.DOTALL | re.VERBOSE,
)
_TYPE_SYNTAX = re.compile(r"\[ # x T \]|T (?:T )*>|\{ T(?: , T)* \}|T(?: T| \*)+")
_END = 200


class Sort(Enum):
    TYPE = auto()
    CONSTANT = auto()
    WORD = auto()
    AFFIX = auto()  # Only for a change: a name gained or lost a prefix or suffix.


@lru_cache(maxsize=65536)
def sort_of(token: str) -> Sort:
    return Sort.TYPE if _TYPE.fullmatch(token) else Sort.CONSTANT if _CONSTANT.fullmatch(token) else Sort.WORD


def similarity(old: str, new: str) -> float:
    """Returns 0 to 1. Only the ends of long lines are compared, to avoid quadratic time."""
    if max(len(old), len(new)) > 2 * _END:
        old, new = old[:_END] + old[-_END:], new[:_END] + new[-_END:]
    return Indel.normalized_similarity(old, new)


def abstracted(shape: str) -> tuple[str, tuple[str, ...]]:
    """A shape without its types and constants, and those constants. Alignment goes with the type."""
    parts = INTEGER.split(shape)
    # With its integers zeroed, a line is usually one that was seen before.
    text, constants = _abstracted("0".join(parts[::2]))
    return (
        (text, tuple(parts[1::2]))
        if constants == ("0",) * (len(parts) // 2) and "align" not in shape
        else _abstracted(shape)
    )


@lru_cache(maxsize=16384)
def _abstracted(shape: str) -> tuple[str, tuple[str, ...]]:
    words, constants = [], []
    previous = ""
    for token in TOKEN.findall(shape):
        sort = sort_of(token)
        if sort is Sort.CONSTANT:
            words.append("#")
            if previous != "align":
                constants.append(token)
        elif sort is Sort.WORD:
            words.append(token)
        elif token[0] != ".":
            words.append("T")
        previous = token
    text = " ".join(words)
    for _ in range(3):  # Types nest, but rarely deeper.
        text = _TYPE_SYNTAX.sub("T", text)
    return text, tuple(constants)


def types_of(shape: str) -> tuple[str, ...]:
    """What `abstracted` drops: types, address spaces and alignment."""
    types = _types(INTEGER.sub("0", shape))
    return (*types, *re.findall(r"align \d+", shape)) if "align" in shape else types


@lru_cache(maxsize=16384)
def _types(shape: str) -> tuple[str, ...]:
    return tuple(token for token in TOKEN.findall(shape) if sort_of(token) is Sort.TYPE)


def wording(shape: str) -> str:
    """Returns a shape without its types and constants. Integers are zeroed first, for more cache hits."""
    return _abstracted(INTEGER.sub("0", shape))[0]


def differing(old: list[str], new: list[str]) -> list[tuple[range, range]]:
    if len(old) == len(new):
        changed = [at for at, (one, other) in enumerate(zip(old, new, strict=True)) if one != other]
        if len(changed) == 1 or all(sort_of(old[at]) is sort_of(new[at]) is not Sort.WORD for at in changed):
            return [(range(at, at + 1), range(at, at + 1)) for at in changed]
    return list(gaps(common(old, new), range(len(old)), range(len(new))))


@lru_cache(maxsize=16384)
def slot_pairs(old_shape: str, new_shape: str, old_uses: int, new_uses: int) -> tuple[tuple[int, int], ...]:
    """Pairs the operands of one shape with those of the other."""
    if old_uses == new_uses:
        return tuple((slot, slot) for slot in range(old_uses))
    old, new = (TOKEN.findall(shape.removeprefix(SLOT)) for shape in (old_shape, new_shape))
    ours, theirs = _slot_numbers(old), _slot_numbers(new)
    return tuple((ours[a], theirs[b]) for a, b in common(old, new) if a in ours)


def _slot_numbers(tokens: list[str]) -> dict[int, int]:
    places = [at for at, token in enumerate(tokens) if token == SLOT]
    return {at: number for number, at in enumerate(places)}


def changed_spans(text: str, counterpart: str) -> list[tuple[int, int]]:
    """Returns the spans of `text` that hold tokens which its counterpart lacks."""
    ours = list(TOKEN.finditer(text))
    spans = differing([token[0] for token in ours], TOKEN.findall(counterpart))
    return [(ours[a.start].start(), ours[a.stop - 1].end()) for a, _ in spans if a]
