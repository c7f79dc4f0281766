"""Types and constants, and the declarations that are made of them."""

import re
import struct
from collections.abc import Mapping
from typing import NamedTuple

from harness.kinds.llvm.grammar import A_TYPE, Malformed, Need
from harness.kinds.llvm.lexer import items, operands, spaced

_INTEGER_TYPE = re.compile(r"[ib][1-9][0-9]{0,5}")
# Each type, with what follows `0x` in a constant that gives its own bits and not a double's.
_FLOAT_BITS = {"half": "H", "bfloat": "R", "float": "", "double": ""}
_FLOAT_BITS |= {"fp128": "L", "ppc_fp128": "M", "x86_fp80": "K"}
_HEX_DIGITS = {"H": 4, "R": 4, "L": 32, "M": 32, "K": 20}
_NO_DATA = ("void", "label", "metadata", "token")
_SPACE = re.compile(r"\(([0-9]{1,7})\)")
_SEQUENCE = re.compile(r"[\[<]((?:vscale x )?[0-9]{1,18}) x (.*)[\]>]")
_TARGET_TYPE = re.compile(r'\("[^"]*"(, [\w ]+)*\)')
_DECIMAL = re.compile(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")
_CASTS = frozenset(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast "
    "addrspacecast".split()
)
_ANY_PARAMETER = re.compile(r"noundef|inreg|immarg|returned")
_POINTER_PARAMETER = re.compile(
    r"noalias|nocapture|nofree|nonnull|readnone|readonly|writeonly|writable|align [0-9]+"
    r"|dereferenceable(_or_null)?\([1-9][0-9]*\)"
    r"|captures\((none|(ret: )?(address|address_is_null|provenance|read_provenance)(, (?=\w)|(?=\))))+\)"
)
_FLOAT_CLASS = "all|[qs]?nan|[np]?(inf|norm|sub|zero)"
_NUMBER_PARAMETER = re.compile(
    rf"signext|zeroext|range\((i[0-9]+) (-?[0-9]+), (-?[0-9]+)\)|nofpclass\((({_FLOAT_CLASS})( |(?=\))))+\)"
)


def split_type(parts: list[str], needs: list[Need]) -> tuple[str, list[str]]:
    """The type that `parts` start with, in one spelling, and the parts after it. `i8*` is spelt `ptr`."""
    if not parts:
        raise Malformed
    head, *rest = parts
    if head == "ptr":
        return _pointer(rest)
    if head == "target" and rest and _TARGET_TYPE.fullmatch(rest[0]):
        found = head + rest.pop(0)
    else:
        found = _plain_type(head, needs)
    while True:  # LLVM still reads typed pointers.
        is_function = bool(rest) and rest[0][0] == "("
        pointer, after = _pointer(rest[is_function:])
        if after[:1] != ["*"]:
            return found, rest
        if found in _NO_DATA and not is_function:
            raise Malformed
        found, rest = pointer, after[1:]


def _pointer(rest: list[str]) -> tuple[str, list[str]]:
    if rest[:1] != ["addrspace"]:
        return "ptr", rest
    if not (space := _SPACE.fullmatch("".join(rest[1:2]))):
        raise Malformed
    return pointer_into(space[1]), rest[2:]


def pointer_into(space: str) -> str:
    return f"ptr addrspace({int(space)})" if int(space) else "ptr"


def _plain_type(head: str, needs: list[Need]) -> str:
    if head in _FLOAT_BITS or head in _NO_DATA or _INTEGER_TYPE.fullmatch(head):
        return head
    if head[0] == "%":
        needs.append((head, A_TYPE))
        return head
    if head.startswith("<{") and head.endswith("}>"):
        return f"<{_plain_type(head[1:-1], needs)}>"
    if head[0] == "{":
        return "{" + ", ".join(_member_type(field, needs) for field in operands(head)) + "}"
    if sequence := _SEQUENCE.fullmatch(head):
        member = _member_type(items(sequence[2]), needs)
        is_vector = member[0] not in "%[{<" and 0 < int(sequence[1].split()[-1]) < 2**32
        if is_vector if head[0] == "<" else sequence[1].isdigit():
            return f"{head[0]}{sequence[1]} x {member}{head[-1]}"
    raise Malformed


def _member_type(parts: list[str], needs: list[Need]) -> str:
    found, rest = split_type(parts, needs)
    if rest or found in _NO_DATA:
        raise Malformed
    return found


def typed_value(parts: list[str], needs: list[Need], *, local: bool = False) -> str:
    """Checks an operand such as `i32 7`, and gives its type. With `local` it may be `i32 %x` too."""
    found, value = split_type(parts, needs)
    if not value or found in _NO_DATA:
        raise Malformed
    if len(value) == 1 and (value[0][0] == "@" or (local and value[0][0] == "%")):
        needs.append((value[0], found))
    elif not (_is_literal(found, value[0]) if len(value) == 1 else _is_expression(found, value, needs)):
        if len(value) > 1 or value[0][0] not in "<[{":
            raise Malformed
        _check_aggregate(found, value[0], needs)
    return found


def _is_literal(of_type: str, word: str) -> bool:
    if word in ("undef", "poison", "zeroinitializer"):
        return True
    if _INTEGER_TYPE.fullmatch(of_type):
        return bool(re.fullmatch("-?[0-9]+", word)) or (of_type == "i1" and word in ("true", "false"))
    if of_type in _FLOAT_BITS:
        return _is_float(of_type, word)
    return word == "null" and of_type.startswith("ptr")


def _is_float(of_type: str, word: str) -> bool:
    if re.fullmatch(r"f0x[0-9a-fA-F]+|[-+](inf|qnan)", word):  # LLVM 23's spellings.
        return True
    if (letter := _FLOAT_BITS[of_type]) and re.fullmatch(f"0x{letter}[0-9a-fA-F]+", word):
        return len(word) - len("0xH") <= _HEX_DIGITS[letter]
    if re.fullmatch("0x[0-9a-fA-F]{1,16}", word):
        number = struct.unpack(">d", int(word, 16).to_bytes(8))[0]
    elif _DECIMAL.fullmatch(word):
        number = float(word)
    else:
        return False
    # A constant that is written as a double must fit the narrower type exactly.
    code = {"half": ">e", "bfloat": ">f", "float": ">f", "double": ">d"}.get(of_type)
    try:
        packed = struct.pack(code, number) if code else b""
    except OverflowError:
        return False
    exact = code and (struct.unpack(code, packed)[0] == number or number != number)
    return bool(exact) and (of_type != "bfloat" or packed.endswith(b"\0\0"))


def _check_aggregate(of_type: str, group: str, needs: list[Need]) -> None:
    members = [typed_value(member, needs) for member in operands(group)]
    if group[0] == "{":
        spelt = "{" + ", ".join(members) + "}"
    else:
        spelt = f"{group[0]}{len(members)} x {' or '.join(set(members))}{group[-1]}"
    if spelt != of_type:
        raise Malformed


def _is_expression(of_type: str, value: list[str], needs: list[Need]) -> bool:
    opcode, *flags, group = value
    if group[0] != "(" or not (inner := operands(group)):
        return False
    if opcode == "getelementptr" and {*flags} <= {"inbounds", "nuw", "nusw"}:
        _member_type(inner[0], needs)
        types = [typed_value(operand, needs) for operand in inner[1:]]
        return types[:1] == [of_type] and all(map(_INTEGER_TYPE.fullmatch, types[1:]))
    if flags or len(inner) > 1:
        return False
    if opcode == "splat":
        return of_type.endswith(f" x {typed_value(inner[0], needs)}>")
    if opcode in _CASTS and "to" in inner[0]:
        at = inner[0].index("to")
        typed_value(inner[0][:at], needs)
        return _member_type(inner[0][at + 1 :], needs) == of_type
    return False


def result_type(instruction: str, named: Mapping[str, str]) -> str:
    """The type of the value that `instruction` gives. `named` has what follows `type` for each name."""
    opcode, *rest = items(instruction) or [""]
    first, *others = operands(f"({spaced(rest)})") or [[]]
    if opcode in _CASTS and "to" in first:
        return _first_type(first[first.index("to") :])
    if opcode == "alloca":
        return _pointer(next((each for each in others if each[:1] == ["addrspace"]), []))[0]
    own = _first_type(first)
    second = _first_type(others[0]) if opcode in _SECOND_OPERAND_MATTERS and others else ""
    if opcode in ("select", "va_arg", "atomicrmw"):
        return second
    if opcode == "cmpxchg":
        return f"{{{second}, i1}}"
    if opcode in ("icmp", "fcmp"):
        return with_lanes_of(own, "i1")
    if opcode == "getelementptr" and second[:1] != "<":
        indices = [_first_type(each) for each in others[1:] if each and each[0][0] == "<"]
        return with_lanes_of("".join(indices[:1]), second)
    if opcode == "extractelement":
        return element(own, 0)
    if opcode == "shufflevector" and len(others) > 1:
        return with_lanes_of(_first_type(others[1]), element(own, 0))
    if opcode == "extractvalue":
        for index in (each[0] for each in others if each and re.fullmatch("[0-9]{1,9}", each[0])):
            own = element(_first_type(items(named[own])) if own in named else own, int(index))
    return second or own


_SECOND_OPERAND_MATTERS = ("select", "va_arg", "atomicrmw", "cmpxchg", "getelementptr")


def _first_type(parts: list[str]) -> str:
    """Passes over flags, calling conventions and attributes, none of which looks like a type."""
    for at in range(len(parts)):
        try:
            return split_type(parts[at:], [])[0]
        except Malformed:
            continue
    raise Malformed


def with_lanes_of(vector: str, scalar: str) -> str:
    lanes = _SEQUENCE.fullmatch(vector)
    return f"<{lanes[1]} x {scalar}>" if lanes else scalar


def element(aggregate: str, index: int) -> str:
    if sequence := _SEQUENCE.fullmatch(aggregate):
        return sequence[2]
    fields = operands(aggregate.removeprefix("<").removesuffix(">")) if aggregate[0] in "<{" else []
    if index >= len(fields):
        raise Malformed
    return _first_type(fields[index])


class Prototype(NamedTuple):
    results: list[str]  # None for `void`, and several for a structure.
    parameters: list[str]


def declaration(parts: list[str], name: str, needs: list[Need]) -> Prototype:
    """Checks `declare ... name(...)`, without function attributes or the names of parameters."""
    at = parts.index(name)
    result, parameters = parts[1 + (parts[1] == "dso_local") : at], operands(parts[at + 1])
    rest = spaced(parts[at + 2 :])
    if not re.fullmatch(r"((local_)?unnamed_addr ?)?(addrspace\([0-9]{1,7}\))?", rest):
        raise Malformed
    # The attributes of the result stand before its type, and those of a parameter after it.
    for start in range(len(result)):
        try:
            returned, after = split_type(result[start:], needs)
        except Malformed:
            continue
        if after or returned in ("label", "metadata") or {"immarg", "returned"} & {*result}:
            raise Malformed
        _check_parameter_attributes(returned, result[:start])
        break
    else:
        raise Malformed
    types, variadic = [], ["..."] if parameters[-1:] == [["..."]] else []
    for parameter in parameters[:-1] if variadic else parameters:
        of_type, attributes = split_type(parameter, needs)
        if of_type in ("void", "label"):
            raise Malformed
        _check_parameter_attributes(of_type, attributes)
        types.append(of_type)
    fields = list(map(_first_type, operands(returned))) if returned[0] == "{" else []
    return Prototype(fields if fields[1:] else [] if returned == "void" else [returned], types + variadic)


def _check_parameter_attributes(of_type: str, parts: list[str]) -> None:
    is_pointer = "ptr" in of_type
    for attribute in re.findall(r"align \w+|\w+\([^()]*\)|\S+", spaced(parts)):
        found = (_POINTER_PARAMETER if is_pointer else _NUMBER_PARAMETER).fullmatch(attribute)
        if of_type in _NO_DATA or not (found or _ANY_PARAMETER.fullmatch(attribute)):
            raise Malformed
        if attribute.startswith("align ") and int(attribute[6:26]).bit_count() != 1:
            raise Malformed
        if found and attribute.startswith("range"):
            bounds = int(found[2][:40]), int(found[3][:40])
            fit = all(bound.bit_length() <= int(found[1][1:8]) for bound in bounds)
            if found[1] not in re.findall(r"\w+", of_type) or bounds[0] == bounds[1] != 0 or not fit:
                raise Malformed
