"""A function's header and body, with locals named by position: `%v0`, `%v1`, ... and `%b0`, `%b1`, ..."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import chain, count, filterfalse, islice

from harness.kinds.llvm import attributes, debug, doubts, statements
from harness.kinds.llvm.doubts import Dropped
from harness.kinds.llvm.grammar import A_TYPE, Malformed, Need, values
from harness.kinds.llvm.lexer import items, operands, regroup, replaced, spaced, spelled, string_value
from harness.kinds.llvm.memo import memo
from harness.kinds.llvm.statements import ParsedStatement, StatementForm

POSITIONAL = re.compile(r"%[vb]\d+")

_MOST_REMEMBERED = 2000  # Locals or debug records in one function.

# `%` and an optional NAME, spelt in the way that `re` matches fastest.
_LOCAL = re.compile(r'(%(?:[0-9]++|[-a-zA-Z0-9_$.]++|"[^"]*+"|))')
_MAY_BE_RESPELT = re.compile('%(?:"|0[0-9])')
_POSITIONAL_TOKEN = re.compile(rf"({POSITIONAL.pattern})(?![-\w$.])", re.ASCII)
_LABEL = re.compile(r"^(b\d+)(?=:$)", re.MULTILINE)


# Formatting a name costs more than defining it.
_FIRST = {prefix: [f"{prefix}{number}" for number in range(1024)] for prefix in ("%v", "%b")}


def _positional(prefix: str, start: int) -> Iterator[str]:
    later = map(f"{prefix}{{}}".format, count(len(_FIRST[prefix])))
    return islice(chain(_FIRST[prefix], later), start, None)


class Locals:
    """Gives each argument, result and block its positional name."""

    def __init__(self, arguments: dict[str, str]) -> None:
        self.renamed = dict(arguments)  # In order of definition.
        self.values = _positional("%v", len(arguments))
        self.blocks = _positional("%b", 0)
        self.argument_types: list[str] = []  # With their attributes. Only `header` fills it.

    def has_valid_names(self) -> bool:
        """LLVM wants the numbers of unnamed locals to increase."""
        if 0 < len(self.renamed) < _MOST_REMEMBERED:
            return _remembered_validity(" ".join(self.renamed))
        return _are_valid(self.renamed)

    def define(self, positional: Iterator[str], name: str | None) -> str:
        if name is None or name == '%""':
            name = f"%{next(filter(None, map(_number, reversed(self.renamed))), 0)}"
        if name not in self.renamed:  # A name defined twice stays so: broken IR must not pass as sound.
            self.renamed[name] = next(positional)
        return self.renamed[name]


def _are_valid(names: Iterable[str]) -> bool:
    numbers = list(filter(None, map(_number, names)))
    return numbers == sorted(numbers) and numbers[:1] != [-1]


@memo(512)  # The cases of one kernel often name their locals alike.
def _remembered_validity(names: str) -> bool:
    return _are_valid(names.split(" "))  # A space within a name is masked.


def header(text: str, local: Locals) -> tuple[str, list[str]]:
    """Returns the name and items of a header. A declaration loses the names of its arguments."""
    parts = debug.without_in_header(items(text))
    at = next((at for at in range(1, len(parts)) if parts[at - 1][0] == "@" and parts[at][0] == "("), None)
    if at is None:
        return "", parts
    name, arguments = parts[at - 1], operands(parts[at])
    named = [argument for argument in arguments if argument[:1] != ["..."]]
    for argument in named:
        written = argument.pop() if len(argument) > 1 and argument[-1][0] == "%" else None
        local.argument_types.append(spaced(argument))
        positional = local.define(local.values, written)
        argument += [positional] if parts[0] == "define" else []
    # A declaration keeps names that LLVM would refuse, so that they count.
    if parts[0] == "define" or (len(local.renamed) == len(named) and local.has_valid_names()):
        parts[at] = regroup(parts[at], arguments)
    at += 1
    if parts[at : at + 1] in (["unnamed_addr"], ["local_unnamed_addr"]):
        at += 1
    if parts[at : at + 1] == ["addrspace"]:
        at += 2
    return name, attributes.mark(parts, at)


@memo(2048)
def _head(text: str) -> tuple[str, str, Locals]:
    local = Locals({})
    name, parts = header(text, local)
    return name, spaced(parts), local


def definition(
    head: str, body: str, types: Mapping[str, str], dropped: Dropped
) -> tuple[str, str, dict[str, str]]:
    """A function's name, its text, and the positional name of each local."""
    name, text, arguments = _head(debug.lift_attachments(head, dropped.on_functions))
    local, records = Locals(arguments.renamed), list[str]()
    body = debug.lift_records(debug.lift_attachments(body, dropped.on_instructions), records)
    body = _body(body, local, types.keys(), dropped)
    if records:
        _check_records(records, local, [*arguments.argument_types, *body.split("\n  %v")[1:]], types, dropped)
    text = f"{text} {{\n{body}}}"
    if local.has_valid_names():
        return name, text, local.renamed
    # LLVM refuses this function, so the names at fault stay: broken IR must not pass as sound.
    kept = {new: written for written, new in local.renamed.items() if _number(written)}
    text = replaced(_POSITIONAL_TOKEN, lambda new: kept.get(new, new), text)
    text = replaced(_LABEL, lambda new: kept.get(f"%{new}", f"%{new}")[1:], text)
    return name, text, {written: kept.get(new, new) for written, new in local.renamed.items()}


@memo(16384)
def _number(name: str) -> int:
    """Returns n + 1 for the unnamed local `%n`, 0 for a named one, and -1 for a name that LLVM rejects."""
    if name[1:].isdigit():
        return int(name[1:]) + 1 if len(name) < 11 else -1
    return -1 if name == "%" or (name[1] == '"' and b"\0" in string_value(name[1:])) else 0


def _check_records(
    records: list[str], local: Locals, definitions: list[str], types: Mapping[str, str], dropped: Dropped
) -> None:
    """Each value in a debug record must exist and have the stated type. `%v3` is `definitions[3]`."""
    dropped.record_styles.update((records[0][0] == "#", records[-1][0] == "#"))  # Records come before calls.
    sort = _remembered_needs if len(records) < _MOST_REMEMBERED else _needs_of_records
    of_locals, of_module = sort(tuple(records))
    dropped.needs |= of_module
    for name, wanted in of_locals:
        positional = local.renamed.get(name, "")
        if not positional.startswith("%v") or int(positional[2:]) >= len(definitions):
            dropped.doubt(f"a debug record uses {name}, which is not defined")
        elif _type_of(definitions[int(positional[2:])].partition("\n")[0], types) != wanted:
            dropped.doubt(f"a debug record uses a value of another type as {wanted}")


def _needs_of_records(records: tuple[str, ...]) -> tuple[set[Need], set[Need]]:
    """Returns what the records need of their function's locals, and what they need of the module."""
    needs: set[Need] = set().union(*map(doubts.record_needs, records))
    of_locals = {(name, wanted) for name, wanted in needs if name[:1] == "%" and wanted != A_TYPE}
    return of_locals, needs - of_locals


_remembered_needs = memo(256)(_needs_of_records)


def _type_of(definition: str, types: Mapping[str, str]) -> str | None:
    """Returns the type of an argument as it is written, or of a line without its leading `%v`."""
    return _type_given(definition, types) if "extractvalue %" in definition else _remembered_type(definition)


def _type_given(definition: str, types: Mapping[str, str]) -> str | None:
    try:
        if definition[:1].isdigit():
            return values.result_type(definition.partition(" = ")[2], types)
        return values.split_type(items(definition), [])[0]
    except Malformed:
        return None


@memo(8192)
def _remembered_type(definition: str) -> str | None:
    return _type_given(definition, {})


def _body(body: str, local: Locals, types: Set[str], dropped: Dropped) -> str:
    pieces = _LOCAL.split(body)
    names = list(map(spelled, pieces[1::2])) if _MAY_BE_RESPELT.search(body) else pieces[1::2]
    lines, names = _lines(statements.parse("% ".join(pieces[::2])), names, local, dropped)
    renamed = local.renamed
    try:
        resolved = list(map(renamed.__getitem__, names))
    except KeyError:
        others = {name: foreign(name, types) for name in filterfalse(renamed.__contains__, names)}
        resolved = list(map((others | renamed).__getitem__, names))
    if not renamed.keys().isdisjoint(types):
        is_value = [slot for line in lines for slot in statements.value_slots(line.replace("%%v", "v"))]
        for at, name in enumerate(names):
            if name in types and not is_value[at]:
                resolved[at] = name
    return "".join(lines) % tuple(resolved)


def _lines(
    body: Iterable[ParsedStatement], written: list[str], local: Locals, dropped: Dropped
) -> tuple[list[str], list[str]]:
    """Defines every local. Returns format strings, and those of `written` that fill their slots."""
    lines: list[str] = []
    names: list[str] = []
    at, kept_from, in_block = 0, 0, False
    renamed, values = local.renamed, local.values
    after_records: list[int] = []
    # Looking a member up in an enum is slow.
    named, effect, label = StatementForm.NAMED, StatementForm.EFFECT, StatementForm.LABEL
    for role, text, slots, terminates in body:
        if in_block and role is named and (name := written[at]) != '%""':
            if name not in renamed:  # As `define`, without a call for most lines.
                renamed[name] = next(values)
        elif in_block and role is effect:
            pass
        elif role is label:
            text = f"{local.define(local.blocks, text)[1:]}:\n"
        elif role is StatementForm.DEBUG:
            if after_records[-1:] != [len(lines)]:
                after_records.append(len(lines))
            continue
        else:
            if not in_block and role is not StatementForm.DIRECTIVE:
                lines.append(f"{local.define(local.blocks, None)[1:]}:\n")
                if after_records and after_records[-1] == len(lines) - 1:
                    after_records[-1] += 1  # The record opens this block, so it follows the new label.
            if role is named and written[at] == '%""':
                names += written[kept_from:at]
                role, text, kept_from = StatementForm.UNNAMED, text.replace("%s = ", "", 1), at + 1
            if role is StatementForm.UNNAMED:
                text = f"  %{local.define(values, None)} = {text[2:]}"
            elif role is named:
                local.define(values, written[at])
        lines.append(text)
        at += slots
        in_block = not terminates
    if any(map(_is_no_place_for_a_record, (lines[at] if at < len(lines) else "" for at in after_records))):
        dropped.doubt("a debug record comes before a phi, or before no instruction")
    return lines, names + written[kept_from:at]


@memo(8192)
def _is_no_place_for_a_record(next_line: str) -> bool:
    return not next_line.startswith("  ") or " = phi " in next_line or next_line.startswith("  uselistorder")


def foreign(name: str, types: Set[str] = frozenset()) -> str:
    """Spells a type or an undefined value. An undefined `%v3` is marked, to differ from a renamed one."""
    return name if name in types or not POSITIONAL.fullmatch(name) else f"{name}.undefined"
