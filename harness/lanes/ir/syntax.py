"""Parses one instruction, type or constant.

An instruction is parsed from its shape: its text with each local name replaced by `%#`. Compilers
repeat few shapes many times, so most lines need no parsing.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from harness.kinds.llvm.lexer import NAME, string_value
from harness.lanes.errors import NotModelled
from harness.lanes.ir import types
from harness.lanes.ir.types import VOID, IrType

_TOKEN = re.compile(rf'%#|[%@]{NAME}|c?"[^"]*"|[!#]?[-+\w$.]+|\S', re.ASCII)
_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_TYPE = re.compile(r"i\d+$|[<\[{]|%[^#]|(ptr|void|half|bfloat|float|double|label|metadata|token|\w*fp\d+)$")
_CASTS = frozenset(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast "
    "addrspacecast".split()
)
_BINARY = frozenset(
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem icmp fcmp".split()
)
_EXPRESSIONS = _CASTS | _BINARY | {"getelementptr"}
_WORDS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0, "undef": None, "poison": None}
_CONSTANTS = _EXPRESSIONS | {*_WORDS, "splat", "inf", "nan", "qnan", "snan", "asm", "blockaddress"}
_OPCODES = _EXPRESSIONS | frozenset(
    "alloca atomicrmw br call cmpxchg extractelement extractvalue fence fneg freeze insertelement "
    "insertvalue load phi ret select shufflevector store switch unreachable".split()
)
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}


class Local(NamedTuple):
    position: int  # Among the local names that the instruction uses.


class Operand(NamedTuple):
    type: IrType
    value: Local | int | str | bytes | list[Operand] | Instruction | None
    """Bits (0 for any type's zero), a global's name, a string, members, an expression, or undefined."""


@dataclass(slots=True)
class Instruction:
    opcode: str
    """For a call, the callee's name with its `@`, or `asm`."""
    type: IrType = VOID
    operands: list[Operand] = field(default_factory=list)
    words: dict[str, list[str]] = field(default_factory=dict)
    """Flags, predicates, attributes and metadata, each with its arguments."""
    subject: IrType = VOID
    """What `alloca` allocates, or `getelementptr` steps over."""
    indices: list[int] = field(default_factory=list)


class Parser:
    def __init__(self, text: str, named: Mapping[str, str], pointer_bits: Mapping[int, int]) -> None:
        self._tokens, self._at, self._locals = [*_TOKEN.findall(text), ""], 0, 0
        self._named, self._pointer_bits = named, pointer_bits

    @property
    def next(self) -> str:
        return self._tokens[self._at]

    def take(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1]

    def accept(self, token: str) -> bool:
        found = self._tokens[self._at] == token
        self._at += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise NotModelled(f"the syntax at `{self.next}`")

    def listed[T](self, item: Callable[[], T], closer: str) -> list[T]:
        found = []
        while not self.accept(closer):
            found.append(item())
            self.accept(",")
        return found

    def group(self) -> list[str]:
        """The tokens between a pair of brackets."""
        start, depth = self._at, 0
        while depth or self._at == start:
            token = self.take()
            depth += (token in _CLOSER) - (token in _CLOSER.values())
        return self._tokens[start + 1 : self._at - 1]

    def words(self) -> dict[str, list[str]]:
        """Reads keywords up to the next type, value or punctuation."""
        found: dict[str, list[str]] = {}
        while (word := self.next)[:1].isalpha() or word.startswith(("!", "#", '"')):
            if word in _CONSTANTS or _TYPE.match(word) or word.startswith(("f0x", 'c"')):
                break
            self.take()
            if self.next == "(":
                found[word] = self.group()
            elif word in ("align", "cc") or word[0] == "!" or self.accept("="):
                found[word] = [self.take()]
            else:
                found[word] = []
        return found

    def type(self) -> IrType:
        found = self._plain_type(self.take())
        while self.next in ("*", "(") or (self.next == "addrspace" and self._tokens[self._at + 4] == "*"):
            if self.next == "(":  # A function type stands for what it returns.
                self.group()
            else:
                found = self._pointer()
                self.expect("*")
        return found

    def _plain_type(self, token: str) -> IrType:
        if token in _FLOATS:
            return types.floating(_FLOATS[token])
        if token[0] == "i" and token[1:].isdigit():
            return types.integer(int(token[1:]))
        if token == "ptr":
            return self._pointer()
        if token in ("void", "label", "metadata", "token"):
            return VOID
        if token == "{" or (token == "<" and self.accept("{")):
            members = tuple(self.listed(self.type, "}"))
            return types.struct(members, token == "<" and self.accept(">"))
        if token in ("<", "[") and self.next.isdigit():
            count, _, element, _ = int(self.take()), self.take(), self.type(), self.take()
            return (types.vector if token == "<" else types.array)(element, count)
        if token in self._named:
            if self.next in ("*", "addrspace"):  # The pointee does not matter, and may contain itself.
                return VOID
            return Parser(self._named[token].removeprefix("type"), self._named, self._pointer_bits).type()
        raise NotModelled(f"the type {token}")

    def _pointer(self) -> IrType:
        space = int(self.group()[0]) if self.accept("addrspace") else 0
        return types.pointer(space, self._pointer_bits.get(space, 64))

    def operand(self) -> Operand:
        if self.accept("metadata"):
            while self.next not in (",", ")"):
                self._locals += self.group().count("%#") if self.next in _CLOSER else self.take() == "%#"
            return Operand(VOID, None)
        type_ = self.type()
        self.words()
        return self.value(type_)

    def value(self, type_: IrType) -> Operand:
        token = self.take()
        if token == "%#":
            self._locals += 1
            return Operand(type_, Local(self._locals - 1))
        if token in _WORDS:
            return Operand(type_, _WORDS[token])
        if token[0] == "@":
            return Operand(type_, token)
        if token.startswith('c"'):
            return Operand(type_, string_value(token[1:]))
        if token == "splat":
            self.expect("(")
            return Operand(type_, self.listed(self.operand, ")") * len(type_.scalars))
        if token in _CLOSER:
            packed = token == "<" and self.accept("{")
            members = self.listed(self.operand, "}" if packed else _CLOSER[token])
            self._at += packed
            return Operand(type_, members)
        if token in _EXPRESSIONS:
            return Operand(type_, self._expression(token, type_))
        if type_.kind == "float":
            payload = self.group() if self.next == "(" else []
            return Operand(type_, _float_bits(token, type_) | int(payload[0] if payload else "0", 16))
        if not re.fullmatch(r"-?\d+|u0x\w+", token):
            raise NotModelled(f"the constant `{token}`")
        return Operand(type_, (int(token[1:], 16) if token[0] == "u" else int(token)) & type_.width.ones)

    def _expression(self, opcode: str, type_: IrType) -> Instruction:
        found = Instruction(opcode, type_, words=self._words_before_bracket())
        if opcode == "getelementptr":
            found.subject = self.type()
            self.expect(",")
        while not self.accept(")"):
            found.operands.append(self.operand())
            if self.accept("to"):
                self.type()
            self.accept(",")
        return found

    def _words_before_bracket(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        while not self.accept("("):
            word = self.take()
            found[word] = self.group() if word == "inrange" else []
        return found

    def instruction(self) -> Instruction:
        opcode = self.take()
        if opcode in ("tail", "musttail", "notail"):
            opcode = self.take()
        if opcode not in _OPCODES:
            raise NotModelled(f"the instruction `{opcode}`")
        found = Instruction(opcode, words=self.words())
        if (opcode == "atomicrmw" and self.next in _EXPRESSIONS) or (
            opcode == "fcmp" and self.next in ("true", "false")
        ):
            found.words[self.take()] = []
        self._body(found)
        while self.next:  # Further operands, then orderings, alignment and metadata.
            if _TYPE.match(self.next):
                found.operands.append(self.operand())
            elif self.next.isdigit():
                found.indices.append(int(self.take()))
            elif words := self.words():
                found.words |= words
            elif self.next == "[" or self.take() not in (",", "]"):
                raise NotModelled(f"this form of `{opcode}`")
        found.type = _result_type(found)
        return found

    def _body(self, found: Instruction) -> None:
        """Reads what is not a plain list of typed operands."""
        opcode, operands = found.opcode, found.operands
        if opcode in _BINARY:
            operands.append(self.operand())
            self.expect(",")
            operands.append(self.value(operands[0].type))
        elif opcode in _CASTS:
            operands.append(self.operand())
            self.expect("to")
            found.type = self.type()
        elif opcode == "load":
            found.type = self.type()
        elif opcode in ("alloca", "getelementptr"):
            found.subject = self.type()
            if opcode == "alloca":
                rest = self._tokens[self._at :]
                space = int(rest[rest.index("addrspace") + 2]) if "addrspace" in rest else 0
                found.type = types.pointer(space, self._pointer_bits.get(space, 64))
        elif opcode == "phi":
            found.type = self.type()
            while self.accept("["):
                operands += [self.value(found.type), *self._label_of_phi()]
        elif opcode == "switch":
            operands += self.listed(self.operand, "[") + self.listed(self.operand, "]")
        elif opcode == "ret":
            self.accept("void")
        elif opcode == "call":
            self._call(found)

    def _label_of_phi(self) -> list[Operand]:
        self.expect(",")
        label = self.listed(lambda: self.value(VOID), "]")
        self.accept(",")
        return label

    def _call(self, found: Instruction) -> None:
        found.type, found.opcode = self.type(), self.take()
        if found.opcode == "asm":
            while self.next[0] != '"':
                self.take()
            code, _, constraints = self.take(), self.take(), self.take()
            found.words["asm"] = [string_value(each).decode(errors="replace") for each in (code, constraints)]
        elif found.opcode[0] != "@":
            raise NotModelled("an indirect call")
        self.expect("(")
        found.operands = self.listed(self.operand, ")")
        found.words |= self.words()
        if self.accept("["):  # Operand bundles only inform the optimizer.
            self._at = len(self._tokens) - 1


def _result_type(found: Instruction) -> IrType:
    opcode, given = found.opcode, [operand.type for operand in found.operands]
    if opcode in ("icmp", "fcmp"):
        return types.shaped_like(given[0], types.integer(1))
    if opcode in _BINARY or opcode in ("fneg", "freeze", "insertelement", "insertvalue"):
        return given[0]
    match opcode:
        case "select" | "atomicrmw":
            return given[1]
        case "getelementptr":
            return types.shaped_like(max(given, key=lambda each: each.kind == "vector"), given[0].element)
        case "extractelement":
            return given[0].element
        case "shufflevector":
            return types.vector(given[0].element, given[2].count)
        case "cmpxchg":
            return types.struct((given[1], types.integer(1)), False)
        case "extractvalue":
            for index in found.indices:
                given[0] = given[0].member(index)[0]
            return given[0]
    return found.type


def _float_bits(token: str, type_: IrType) -> int:
    if token.startswith(("f0x", "0xH", "0xR")):
        return int(token[3:], 16)
    if token.endswith("snan"):  # An infinity's bits. The payload follows, and makes them a NaN's.
        token = token.replace("snan", "inf")
    if token.startswith("0x"):  # The bits of a double, whatever the type.
        number = np.array([int(token, 16)], np.uint64).view(np.float64)
    else:
        number = np.array([float(token.replace("qnan", "nan"))])
    return int(type_.format.write(number)[0])
