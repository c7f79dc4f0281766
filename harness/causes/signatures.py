"""Names each edit so that the same edit has the same signature in every case."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from harness.causes.diff import Signature
from harness.causes.tokens import Hunk, Sort, abstracted, hunks
from harness.kinds.outline import ATTRIBUTE, SLOT
from harness.wording import clipped, listed

Line = tuple[str, str]
"""An operation and a shape."""

_MOST_HUNKS = 16
_LONGEST_SEQUENCE = 8
_INTRINSIC = re.compile(r"@llvm\.[\w.]+")
_PURE = re.compile(
    r"f?(add|sub|mul|neg)|[usf](div|rem)|shl|[la]shr|and|or|xor|[if]cmp|select|freeze|getelementptr|phi"
    r"|(extract|insert)(element|value)|shufflevector|(fp)?trunc|(s|z|fp)ext|\w+to\w+|\w+cast|metadata"
)


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(ascii, parts)).encode()).hexdigest()


def _called(operation: str, shape: str) -> str:
    """A call goes by its intrinsic."""
    intrinsic = _INTRINSIC.search(abstracted(shape)[0]) if "@llvm." in shape else None
    return f"{operation} {intrinsic[0]}" if intrinsic else operation


def _titled(subject: str, text: str) -> str:
    return f"{subject}: {text}" if subject else text


def of_change(operation: str, old: str, new: str, inputs: str) -> Iterator[Signature]:
    """`inputs` names the operations that feed the line, or what it defines."""
    found = hunks(old, new)
    if len(found) > _MOST_HUNKS:
        change = f"{len(found):,} tokens changed ({digest(found)[:6]})"
        yield Signature(
            _titled(operation, "many tokens changed"), value=change, site=abstracted(old)[0][:200]
        )
        return
    for hunk in found:
        if hunk.sort is Sort.CONSTANT:
            subject = _called(operation, old).removeprefix(ATTRIBUTE + " ")
            title = subject if hunk.keyword in subject else f"{subject} {hunk.keyword}".strip()
            value = f"{hunk.old} → {hunk.new}"
            yield Signature(title or "value", "constant", value, abstracted(old)[0], inputs, kin=value)
        else:
            yield _of_tokens(operation, hunk)


@lru_cache(maxsize=4096)
def _of_tokens(operation: str, hunk: Hunk) -> Signature:
    old, new = clipped(hunk.old.replace(SLOT, "%")), clipped(hunk.new.replace(SLOT, "%"))
    change = f"{old} → {new}" if old and new else f"{old} dropped" if old else f"{new} added"
    if hunk.sort is Sort.TYPE:
        return Signature(f"type {change}", variant=f"in {operation}")
    subject = "" if hunk.old == operation else operation.removeprefix(ATTRIBUTE + " ")
    return Signature(_titled(subject, change), digest(hunk), kin=change)


def of_rewiring(operation: str, shape: str, slots: Sequence[int], swapped: bool) -> Signature:
    subject = _called(operation, shape)
    if swapped:
        return Signature(f"{subject}: {'targets' if 'label ' in shape else 'operands'} swapped")
    which = listed([str(slot + 1) for slot in slots])
    return Signature(f"{subject}: uses another value", variant=f"local operand {which}", context=which)


def of_move(lines: Sequence[Line], up: bool) -> Signature:
    """Moving arithmetic is scheduling, but each other operation that moves is an edit of its own."""
    called = list(dict.fromkeys(_called(*line) or "line" for line in lines))
    effects = sorted(name for name in called if not _PURE.fullmatch(name))
    variant = f"{listed(called)} {'up' if up else 'down'}"
    return Signature(
        f"{listed(effects) or 'arithmetic'} moved", digest(effects), context=variant, variant=variant
    )


def of_replacement(
    removed: Sequence[Line], inserted: Sequence[Line], declarations: Sequence[str]
) -> Signature:
    """Lines that came, went, or both. `declarations` are the shapes that came or went with them."""
    before, after = _described(removed), _described(inserted)
    is_property = (removed or inserted)[0][0].startswith((ATTRIBUTE, "!", "global", "type"))
    if removed and inserted:
        title = f"{before} replaced by {after}"
    else:
        title = f"{before} removed" if removed else f"{after} {'added' if is_property else 'inserted'}"
    pattern = [_pattern(lines) for lines in (removed, inserted)]
    constants = [_constants(lines) for lines in (removed, inserted) if lines]
    value = " → ".join(constants) if any(constants) else ""
    variant = (
        f"{len(removed) + len(inserted):,} lines" if len(removed) + len(inserted) > _LONGEST_SEQUENCE else ""
    )
    context = digest(sorted({abstracted(shape)[0] for shape in declarations})) if declarations else ""
    return Signature(title, digest(pattern), value, context=context, variant=variant)


def of_repetition(copies: Sequence[Line], originals: Sequence[Line], added: bool) -> Signature:
    """A block's own code again, as unrolling leaves it. Only constants that are new tell copies apart."""
    known = {shape for _, shape in originals}
    title = (
        "a block's code is repeated (unrolled)" if added else "a block's repeated code is gone (rolled up)"
    )
    value = _constants([line for line in copies if line[1] not in known])
    return Signature(title, context=value, variant=f"new constants: {value}" if value else "exact copies")


def of_function(lines: Sequence[Line], name: str, added: bool) -> Signature:
    title = f"function {'added' if added else 'removed'}"
    return Signature(title, digest(_pattern(lines)), f"{name} ({digest(line for line in lines[1:])[:6]})")


def of_rewrite(parts: Iterable[object]) -> Signature:
    return Signature("rewritten, with no pattern", digest(parts))


def _described(lines: Sequence[Line]) -> str:
    if lines and not lines[0][0]:
        return clipped(repr(lines[0][1].strip()), 40) if len(lines) == 1 and not _constants(lines) else "text"
    if len(lines) == 1 and lines[0][0].startswith(ATTRIBUTE) and '"' not in lines[0][0]:
        return clipped(lines[0][1])
    return listed(list(dict.fromkeys(_called(*line).removeprefix("call @") for line in lines)))


def _pattern(lines: Sequence[Line]) -> list[tuple[str, str]]:
    """How often a long edit repeats its shapes depends on the case, as on a tile's size."""
    shapes = [(operation, abstracted(shape)[0]) for operation, shape in lines]
    return shapes if len(shapes) <= _LONGEST_SEQUENCE else sorted(set(shapes))


def _constants(lines: Sequence[Line]) -> str:
    found = [
        c for operation, shape in lines for c in abstracted(shape)[1] if c[0] != '"' or c not in operation
    ]
    text = ", ".join(found if len(lines) <= _LONGEST_SEQUENCE else dict.fromkeys(found))
    return text if len(text) <= 60 else f"{text[:48]}… ({digest([text])[:6]})"
