"""Names each edit so that the same edit has the same signature in every case."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from harness.causes.diff import respellings
from harness.causes.diff.equivalent_operations import WithConstant, are_alternatives, with_constant
from harness.causes.diff.model import CONSTANT, Signature
from harness.causes.diff.respellings import SUFFIXES
from harness.causes.diff.token_changes import TokenChange, hunks
from harness.causes.diff.tokens import INTEGER, INTRINSIC, Sort, abstracted, wording
from harness.kinds.outline import ATTRIBUTE
from harness.wording import clipped, listed

_MOST_HUNKS = 16
LONGEST_SEQUENCE = 8
_INTRINSIC = re.compile(r"@(llvm\.[\w.]+)")
_ORDERING = re.compile(r" (acquire|release|acq_rel|seq_cst)\b")
_BYTES = {"i8": 1, "i16": 2, "half": 2, "bfloat": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}


class LineShape(NamedTuple):
    operation: str
    shape: str
    wiring: tuple[int | None, ...] = ()  # For each operand, which of the edit's own lines it is, if any.

    @property
    def name(self) -> str:
        """Names the operation. A call is named by its intrinsic, and a fence by its ordering."""
        if "@llvm." in self.shape and (intrinsic := _INTRINSIC.search(wording(self.shape))):
            return intrinsic[1]
        if self.operation == "fence" and (ordering := _ORDERING.search(self.shape)):
            return f"fence {ordering[1]}"
        return "inline assembly" if self.operation == "call" and " asm " in self.shape else self.operation


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(ascii, parts)).encode()).hexdigest()


def long_digest(first: object, rest: Iterable[object]) -> str:
    """`digest([first, *rest])`, with only one part in memory at a time."""
    found = hashlib.sha256(ascii(first).encode())
    for part in rest:
        found.update(f"\n{part!a}".encode())
    return found.hexdigest()


def of_change(operation: str, new_operation: str, old: str, new: str, inputs: str) -> list[Signature]:
    """`inputs` names the operations that feed the line, or else its section."""
    ours, theirs = INTEGER.split(old), INTEGER.split(new)
    if operation == new_operation:
        if '"' not in old and (quick := _of_one_integer(operation, ours, theirs, inputs)):
            return [quick]
        if "@llvm." in old and (found := _of_suffix(operation, old, new, inputs)):
            return found
    elif are_alternatives(operation, new_operation):
        before, after = with_constant(operation, old), with_constant(new_operation, new)
        if before and after and before.meaning[1] == after.meaning[1] and before.constant != after.constant:
            return _of_alternative(before, after)
    changes = (() if '"' in old or '"' in new else _word_hunks(ours, theirs)) or hunks(old, new)
    if len(changes) > _MOST_HUNKS:
        value = f"{len(changes):,} tokens, {digest(changes)[:12]}"
        return [Signature(_titled(operation, "many tokens changed"), "", value, wording(old)[:200])]
    return [
        _of_constant(operation, old, hunk, inputs)
        if hunk.sort is Sort.CONSTANT
        else _of_words(operation, hunk)
        for hunk in changes
    ]


def _of_alternative(old: WithConstant, new: WithConstant) -> list[Signature]:
    """Makes one edit of an operation and its constant that changed together, as `mul 8` to `shl 3`."""
    pair = f"{old.constant} → {new.constant}"
    if old.meaning == new.meaning:
        title = f"{old.form} → {new.form}"
        signature = Signature(title, variant=pair, kin=title)
    else:
        title = f"{old.operation} → {new.operation}, with constants that do not correspond"
        signature = Signature(title, value=pair, site=title, kin=title)
    flags = hunks(f"_{old.flags}", f"_{new.flags}") if old.flags != new.flags else ()
    return [signature, *(_of_words(old.operation, hunk) for hunk in flags)]


def _of_suffix(operation: str, old: str, new: str, inputs: str) -> list[Signature]:
    """Describes an intrinsic whose name gained or lost type suffixes, with the types that changed."""
    was, now = INTRINSIC.search(old), INTRINSIC.search(new)
    if not (was and now and was[1] == now[1] and was[2].count(".") != now[2].count(".")):
        return []
    change = f"suffix {was[2] or 'none'} → {now[2] or 'none'}"
    renamed = old.replace(was[0], now[0])
    rest = of_change(operation, operation, renamed, new, inputs) if renamed != new else []
    return [
        Signature(f"{was[1][1:]}: another suffix", variant=change, kin=was[1], respelling=SUFFIXES),
        *(each._replace(respelling=SUFFIXES) if each.title.startswith("type ") else each for each in rest),
    ]


def _word_hunks(ours: list[str], theirs: list[str]) -> tuple[TokenChange, ...]:
    """Finds the changed words. Unchanged integers are zeroed first, so similar lines share a cache entry."""
    if ours[1::2] != theirs[1::2]:
        return ()
    found = hunks("0".join(ours[::2]), "0".join(theirs[::2]))
    return () if any(hunk.sort is Sort.CONSTANT or "0" in hunk.change for hunk in found) else found


def _of_one_integer(operation: str, ours: list[str], theirs: list[str], inputs: str) -> Signature | None:
    """A fast path for the commonest change, one integer, which needs no tokenizer."""
    if len(ours) != len(theirs):
        return None
    changed = [at for at, part in enumerate(ours) if part != theirs[at]]
    if len(changed) != 1 or changed[0] % 2 == 0:
        return None
    title, site = _integer_site(operation, tuple(ours[::2]), changed[0] // 2)
    value = f"{ours[changed[0]]} → {theirs[changed[0]]}"
    return Signature(title, CONSTANT, value, site, inputs, kin=value)


@lru_cache(maxsize=4096)
def _integer_site(operation: str, around: tuple[str, ...], index: int) -> tuple[str, str]:
    head, tail = "0".join(around[: index + 1]), "0".join(around[index + 1 :])
    signature = _of_constant(operation, f"{head}0{tail}", hunks(f"{head}0{tail}", f"{head}1{tail}")[0], "")
    return signature.title, signature.site


def _of_constant(operation: str, shape: str, hunk: TokenChange, inputs: str) -> Signature:
    subject = LineShape(operation, shape).name.removeprefix(ATTRIBUTE + " ")
    title = subject if hunk.keyword in subject else f"{subject} {hunk.keyword}".strip()
    if (respelt := respellings.of_change(operation, hunk)) == respellings.LITERALS:
        title = "a float is spelt otherwise"
        return Signature(title, variant=hunk.change, kin=title, respelling=respelt)
    signature = Signature(title or "value", CONSTANT, hunk.change, wording(shape), inputs, kin=hunk.change)
    return signature._replace(respelling=respelt) if respelt else signature


@lru_cache(maxsize=4096)
def _of_words(operation: str, hunk: TokenChange) -> Signature:
    change = clipped(hunk.change, 120)
    if hunk.sort is Sort.AFFIX:
        return Signature(_titled(operation.partition(" ")[0], change), digest([hunk.change]), kin=change)
    if operation == "getelementptr" and hunk.new == f"[{_BYTES.get(hunk.old)} x i8]":
        title = "getelementptr: element type → byte array of the same size"
        return Signature(title, variant=change, kin=title, respelling="getelementptr types")
    if hunk.sort is Sort.TYPE:
        return Signature(f"type {change}", digest([hunk.change]), variant=f"in {operation}", kin=change)
    subject = "" if hunk.old == operation else operation.removeprefix(ATTRIBUTE + " ")
    signature = Signature(_titled(subject, change), digest([hunk.change]), kin=change, lost=hunk.old)
    return signature._replace(respelling=respellings.of_change(operation, hunk))


def _titled(subject: str, text: str) -> str:
    return f"{subject}: {text}" if subject else text


def of_table(first: Signature, pairs: Sequence[str]) -> Signature:
    value = f"{pairs[0]} and {len(pairs) - 1:,} more in one function ({digest(pairs)[:12]})"
    return Signature(first.title, first.detail, value, first.site)


def of_swap(line: LineShape, slots: Sequence[int]) -> Signature:
    what = "targets" if "label " in line.shape else "operands"
    which = "operands " + listed([str(slot + 1) for slot in slots], len(slots)) if len(slots) > 1 else ""
    return Signature(f"{line.name}: {what} swapped", context=which)


def of_rewiring(line: LineShape, sources: Sequence[tuple[int, str, str]]) -> Signature:
    """`sources` has each operand's place, and the operations that gave it before and give it now."""
    how = ", ".join(f"operand {slot + 1}: {before} → {after}" for slot, before, after in sources)
    return Signature(f"{line.name}: uses another value", context=how, variant=clipped(how, 100))


def of_replacement(
    removed: Sequence[LineShape], inserted: Sequence[LineShape], redirects: bool = False
) -> Signature:
    """Returns the signature of lines that were added, removed or replaced."""
    if removed and inserted:
        title = f"{_described(removed)} replaced by {_described(inserted)}"
    elif removed:
        title = f"{_described(removed)} removed"
    else:
        is_property = inserted[0].operation.startswith((ATTRIBUTE, "!", ".", "global", "type"))
        title = f"{_described(inserted)} {'added' if is_property else 'inserted'}"
    title += ", with uses redirected" if redirects else ""
    constants = [_constants(lines) for lines in (removed, inserted) if lines]
    size = len(removed) + len(inserted)
    length = f"{size:,} lines" if size > LONGEST_SEQUENCE else ""
    detail = digest([_pattern(removed), _pattern(inserted)])
    value = " → ".join(constants) if any(constants) else ""
    respelt = respellings.of_line(*(removed or inserted)[0][:2]) if size == 1 else ""
    return Signature(title, detail, value, "", length, length, respelling=respelt)


def of_repetition(
    copies: Sequence[LineShape], originals: Sequence[str], added: bool, miswired: bool
) -> Signature:
    """Returns the signature of an unrolled copy of a block. Only lines that the block lacks are in it."""
    known, wordings = set(originals), {wording(shape) for shape in originals}
    fresh = [line for line in copies if line.shape not in known]
    foreign = sorted({line.name for line in fresh if wording(line.shape) not in wordings})
    title = (
        "a block's code is repeated (unrolled)" if added else "a block's repeated code is gone (rolled up)"
    )
    constants = _constants(fresh)
    how = f"new constants: {constants}" if constants else "exact copies"
    how += ", some on other operands" if miswired else ""
    return Signature(
        title + (f", with {listed(foreign)}" if foreign else ""), digest(foreign), "", "", how, how
    )


def of_function(lines: Sequence[LineShape], name: str, added: bool) -> Signature:
    title = f"function {'added' if added else 'removed'}"
    return Signature(title, digest(_pattern(lines)), f"{name}, {digest(lines[1:])[:12]}")


def of_rewrite(old_name: str, name: str, parts: Sequence[Signature]) -> Signature:
    detail = digest(parts)
    declared = tuple(symbol for part in parts for symbol in part.declared)
    subject = name if name == old_name else f"{old_name} renamed to {name} and"
    return Signature(
        f"{subject} rewritten, with no pattern".lstrip(), detail, declared=declared, rewrite=detail
    )


def _described(lines: Sequence[LineShape]) -> str:
    operation, shape, _ = lines[0]
    if not operation:
        return clipped(repr(shape.strip()), 40) if len(lines) == 1 and not _constants(lines) else "text"
    if len(lines) == 1 and operation.startswith(ATTRIBUTE) and '"' not in operation:
        return clipped(shape)
    return listed(list(dict.fromkeys(line.name for line in lines)), 4)


def _pattern(lines: Sequence[LineShape]) -> Sequence[object]:
    """Drops the repetitions from a long edit, since their number depends on the case's tile size."""
    if len(lines) <= LONGEST_SEQUENCE:
        return [(operation, wording(shape), wiring) for operation, shape, wiring in lines]
    return sorted(
        {
            (operation, wording(shape), *("" if at is None else lines[at].operation for at in wiring))
            for operation, shape, wiring in lines
        }
    )


def _constants(lines: Sequence[LineShape]) -> str:
    """Returns the constants that the title does not name already."""
    found = [
        constant
        for operation, shape, _ in lines
        for constant in abstracted(shape)[1]
        if constant != operation and not (constant[0] == '"' and constant in operation)
        if not (operation.startswith(".set ") and constant.endswith(operation[5:]))
    ]
    text = ", ".join(found if len(lines) <= LONGEST_SEQUENCE else dict.fromkeys(found))
    return text if len(text) <= 60 else f"{text[:44]}… {digest([text])[:12]}"
