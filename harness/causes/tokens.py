"""The tokens of a line: which of them changed, and which are mere types or constants."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import Indel

from harness.causes.sequences import common, gaps
from harness.kinds.outline import SLOT

_MANGLED = r"\.(?:(?:nx)?v\d+)?(?:[ip]\d+|b?f16|f32|f64)\b"
TOKEN = re.compile(
    rf'"[^"]*"|@llvm(?:(?!{_MANGLED})\.\w+)*|{_MANGLED}|<\d+ x|addrspace\(\d+\)|\b[vsa]\[\d+:\d+\]'
    r"|[@%!]?[-\w$.][-+\w$.]*|\S"
)
_TYPE = re.compile(rf"i\d+|half|bfloat|float|double|fp128|ptr|addrspace\(\d+\)|<\d+ x|%[-\w$.]+|{_MANGLED}")
_CONSTANT = re.compile(
    r'-?\d[-+\w.]*|".*"|true|false|null|zeroinitializer|@(?!llvm)[-\w$.]+|[vsa](\d+|\[\d+:\d+\])', re.DOTALL
)
# Each of these comes and goes for a reason of its own, even beside another.
_FLAGS = frozenset(
    """
    nuw nsw exact disjoint nneg inbounds nusw samesign volatile fast nnan ninf nsz arcp contract afn reassoc
    tail inreg noalias nofree noundef nonnull readonly readnone writeonly nocapture
    """.split()
)
_TYPE_SYNTAX = re.compile(r"\[ # x T \]|T (?:T )*>|\{ T(?: , T)* \}|T(?: T| \*)+")
_LONGEST_WHOLE_STRING = 32
_SIMILAR = 0.5


class Sort(Enum):
    TYPE = auto()
    CONSTANT = auto()
    WORD = auto()


class Hunk(NamedTuple):
    sort: Sort
    old: str
    new: str
    keyword: str = ""  # What a constant belongs to, as `align` or an attribute's key.


@lru_cache(maxsize=65536)
def _sort(token: str) -> Sort:
    return Sort.TYPE if _TYPE.fullmatch(token) else Sort.CONSTANT if _CONSTANT.fullmatch(token) else Sort.WORD


def similar(old: str, new: str) -> bool:
    if max(len(old), len(new)) > 20_000:  # Comparing in full would take quadratic time.
        return old[:40] == new[:40] or old[-40:] == new[-40:]
    return Indel.normalized_similarity(old, new) >= _SIMILAR


@lru_cache(maxsize=16384)
def abstracted(shape: str) -> tuple[str, tuple[str, ...]]:
    """A shape without its types and constants, and those constants. Alignment goes with the type."""
    words, constants = [], []
    previous = ""
    for token in TOKEN.findall(shape):
        sort = _sort(token)
        if sort is Sort.CONSTANT:
            words.append("#")
            constants += [token] * (previous != "align")
        elif sort is Sort.WORD:
            words.append(token)
        elif token[0] != ".":
            words.append("T")
        previous = token
    text = " ".join(words)
    for _ in range(3):  # Types nest, but rarely deeper.
        text = _TYPE_SYNTAX.sub("T", text)
    return text, tuple(constants)


def differing(old: list[str], new: list[str]) -> list[tuple[range, range]]:
    if len(old) == len(new):
        changed = [at for at, (one, other) in enumerate(zip(old, new, strict=True)) if one != other]
        if len(changed) == 1 or all(_sort(old[at]) is _sort(new[at]) is not Sort.WORD for at in changed):
            return [(range(at, at + 1), range(at, at + 1)) for at in changed]
    return list(gaps(common(old, new), range(len(old)), range(len(new))))


@lru_cache(maxsize=16384)
def hunks(old_shape: str, new_shape: str) -> tuple[Hunk, ...]:
    """The distinct changes between two shapes. There is always at least one."""
    old, new = TOKEN.findall(old_shape), TOKEN.findall(new_shape)
    found: list[Hunk] = []
    for a, b in differing(old, new):
        before, after = old[a.start : a.stop], new[b.start : b.stop]
        if not _FLAGS.isdisjoint(before + after):
            found += [Hunk(Sort.WORD, flag, "") for flag in before if flag in _FLAGS]
            found += [Hunk(Sort.WORD, "", flag) for flag in after if flag in _FLAGS]
            before, after = ([token for token in side if token not in _FLAGS] for side in (before, after))
        if "x" in before + after and abstracted(" ".join(before))[0] == abstracted(" ".join(after))[0] == "T":
            found.append(Hunk(Sort.TYPE, _joined(before), _joined(after)))
            continue
        for sort in (Sort.TYPE, Sort.CONSTANT):
            ours, theirs = ([token for token in side if _sort(token) is sort] for side in (before, after))
            if ours and len(ours) == len(theirs):
                keyword = _keyword(old, a.start) if sort is Sort.CONSTANT else ""
                pairs = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
                found += [Hunk(sort, *_shortened(*pair), keyword) for pair in pairs]
                before, after = ([t for t in side if _sort(t) is not sort] for side in (before, after))
                if not (before or after):
                    break
        if before != after:
            is_type = all(_sort(token) is Sort.TYPE or token == ">" for token in before + after)
            found.append(Hunk(Sort.TYPE if is_type else Sort.WORD, _joined(before), _joined(after)))
    # An intrinsic's suffix only repeats its types.
    telling = [hunk for hunk in found if hunk.sort is not Sort.TYPE or (hunk.old or hunk.new)[0] != "."]
    if any(hunk.sort is Sort.TYPE for hunk in telling):
        found = telling
    return tuple(dict.fromkeys(found)) or (Hunk(Sort.WORD, old_shape, new_shape),)


def _keyword(tokens: list[str], at: int) -> str:
    for token in reversed(tokens[max(0, at - 2) : at]):
        if token not in "(=:!":
            is_name = token[0] == '"' or (_sort(token) is Sort.WORD and token[0].isalpha())
            return token if is_name else ""
    return ""


def _joined(tokens: list[str]) -> str:
    text = re.sub(r"(?<=[(\[{<!=]) | (?=[,)\]}>(=])", "", " ".join(tokens))
    return text.strip(", ").replace(SLOT, "%") or text


def _shortened(old: str, new: str) -> tuple[str, str]:
    """Of two long strings, such as feature lists or data layouts, only the parts that differ."""
    if max(len(old), len(new)) <= _LONGEST_WHOLE_STRING or not (old[0] == new[0] == '"'):
        return old, new
    separator = next((each for each in "," + " -" if each in old and each in new), ",")
    ours, theirs = old[1:-1].split(separator), new[1:-1].split(separator)
    spans = differing(ours, theirs)
    before = "".join(f"{separator.join(ours[a.start : a.stop])}…" for a, _ in spans if a)
    after = "".join(f"{separator.join(theirs[b.start : b.stop])}…" for _, b in spans if b)
    return f'"…{before}"', f'"…{after}"'


@lru_cache(maxsize=16384)
def slot_pairs(old_shape: str, new_shape: str) -> tuple[tuple[int, int], ...]:
    """Which operand of one shape is which of the other, when their numbers differ."""
    old, new = (TOKEN.findall(shape.removeprefix(SLOT)) for shape in (old_shape, new_shape))
    ours, theirs = (
        {at: n for n, at in enumerate(a for a, t in enumerate(s) if t == SLOT)} for s in (old, new)
    )
    return tuple((ours[a], theirs[b]) for a, b in common(old, new) if a in ours)


def changed_spans(text: str, counterpart: str) -> list[tuple[int, int]]:
    """Where `text` has tokens that its counterpart lacks."""
    ours = list(TOKEN.finditer(text))
    spans = differing([token[0] for token in ours], TOKEN.findall(counterpart))
    return [(ours[a.start].start(), ours[a.stop - 1].end()) for a, _ in spans if a]
