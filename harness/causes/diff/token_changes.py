"""What changed between two shapes, token by token and in words."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from harness.causes.diff.tokens import TOKEN, Sort, abstracted, differing, sort_of
from harness.kinds.outline import SLOT

# Each of these words is an edit of its own, even when its neighbour changed too.
_FLAGS = frozenset(
    """
    nuw nsw exact disjoint nneg inbounds nusw samesign volatile fast nnan ninf nsz arcp contract afn reassoc
    tail inreg noalias nofree noundef nonnull readonly readnone writeonly nocapture
    """.split()
)
_SYMBOL = re.compile(r"@(?!llvm\.)[-\w$.]+|[.A-Za-z_]\w*\.[A-Za-z_][\w.]*")
_LONGEST_WHOLE_STRING = 20


class TokenChange(NamedTuple):
    sort: Sort
    old: str
    new: str
    change: str  # The change in words. Different changes have different words.
    keyword: str = ""  # What a constant belongs to, as `align` or an attribute's key.


@lru_cache(maxsize=16384)
def hunks(old_shape: str, new_shape: str) -> tuple[TokenChange, ...]:
    """The distinct changes between two shapes. There is always at least one."""
    old, new = TOKEN.findall(old_shape), TOKEN.findall(new_shape)
    found = [
        hunk
        for a, b in differing(old, new)
        for hunk in _of_span(old[a.start : a.stop], new[b.start : b.stop], _keyword(old, a.start))
    ]
    # An intrinsic's suffix only repeats its types, and `>` only closes a vector.
    telling = [hunk for hunk in found if hunk.sort is not Sort.TYPE or (hunk.old or hunk.new)[0] not in ".>"]
    if any(hunk.sort is Sort.TYPE for hunk in telling):
        found = telling
    return tuple(dict.fromkeys(found)) or (_hunk(Sort.WORD, repr(old_shape), repr(new_shape)),)


def _of_span(before: list[str], after: list[str], keyword: str) -> Iterator[TokenChange]:
    yield from (_hunk(Sort.WORD, flag, "") for flag in before if flag in _FLAGS)
    yield from (_hunk(Sort.WORD, "", flag) for flag in after if flag in _FLAGS)
    before, after = ([token for token in side if token not in _FLAGS] for side in (before, after))
    if "x" in before + after and abstracted(" ".join(before))[0] == abstracted(" ".join(after))[0] == "T":
        yield _hunk(Sort.TYPE, _joined(before), _joined(after))
        return
    for sort in (Sort.TYPE, Sort.CONSTANT):
        ours, theirs = ([token for token in side if sort_of(token) is sort] for side in (before, after))
        if len(ours) == len(theirs) and not {"(", ")"} & {*before, *after}:
            for old, new in zip(ours, theirs, strict=True):
                if old != new:
                    yield _hunk(sort, old, new) if sort is Sort.TYPE else _of_constants(old, new, keyword)
            before, after = ([t for t in side if sort_of(t) is not sort] for side in (before, after))
    if before != after:
        is_type = all(sort_of(token) is Sort.TYPE or token == ">" for token in before + after)
        yield (_of_types if is_type else _of_words)(_joined(before), _joined(after))


def _of_types(old: str, new: str) -> TokenChange:
    if re.fullmatch(r"<\d+ x", old + new):
        return TokenChange(Sort.TYPE, old, new, f"{old} T> → T" if old else f"T → {new} T>")
    return _hunk(Sort.TYPE, old, new)


def _of_words(old: str, new: str) -> TokenChange:
    """Describes a change of words. A lone `%` is a local value, whose name is not part of the edit."""
    return TokenChange(
        Sort.WORD, old, new, _in_words(*("a value" if side == "%" else side for side in (old, new)))
    )


def _hunk(sort: Sort, old: str, new: str) -> TokenChange:
    return TokenChange(sort, old, new, _in_words(old, new))


def _in_words(old: str, new: str) -> str:
    return f"{old} → {new}" if old and new else f"{old} dropped" if old else f"{new} added"


def _of_constants(old: str, new: str, keyword: str) -> TokenChange:
    if _SYMBOL.fullmatch(old) and _SYMBOL.fullmatch(new) and (affix := _affix(old, new)):
        return TokenChange(Sort.AFFIX, "", "", affix)
    keyword = "" if old[0] == "@" else keyword
    is_long = max(len(old), len(new)) > _LONGEST_WHOLE_STRING
    return TokenChange(
        Sort.CONSTANT, old, new, (is_long and _pieces(old, new)) or _in_words(old, new), keyword
    )


def _affix(old: str, new: str) -> str:
    """Names that all gain the same prefix are one edit, however many names there are."""
    short, long = sorted((old.removeprefix("@"), new.removeprefix("@")), key=len)
    verb = "added to" if len(new) > len(old) else "dropped from"
    if long.endswith(short):
        return f"prefix {long.removesuffix(short)} {verb} names"
    return f"suffix {long.removeprefix(short)} {verb} names" if long.startswith(short) else ""


def _pieces(old: str, new: str) -> str:
    """Returns only the differing pieces of two long strings, such as feature lists or data layouts."""
    separator = next((each for each in ", -" if each in old and each in new), None)
    if not separator:
        return ""
    ours, theirs = old.strip('"').split(separator), new.strip('"').split(separator)
    pairs = [
        (separator.join(ours[a.start : a.stop]), separator.join(theirs[b.start : b.stop]))
        for a, b in differing(ours, theirs)
    ]
    return ", ".join(_in_words(*pair) for pair in pairs) if all(map(any, pairs)) else ""


def _keyword(tokens: list[str], at: int) -> str:
    for token in reversed(tokens[max(0, at - 2) : at]):
        if token not in "(=:!":
            is_name = token[0] == '"' or (sort_of(token) is Sort.WORD and token[0].isalpha())
            return token if is_name else ""
    return ""


def _joined(tokens: list[str]) -> str:
    text = re.sub(r"(?<=[(\[{<!=]) | (?=[,)\]}>(=])", "", " ".join(tokens))
    return re.sub("^=(?=.)", "value ", text.strip(", ")).replace(SLOT, "%") or text
