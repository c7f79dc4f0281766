"""AMDGPU assembly as its labels and instructions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

METADATA = re.compile(r"^\s*\.(amdgpu_(?:pal_)?metadata)\b.*?^\s*\.end_\1", re.MULTILINE | re.DOTALL)
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|;.*|//.*')
_LABEL = re.compile(r'\s*([\w.$]+|"[^"]*"):(?!:)')
_INSTRUCTION = re.compile(r"\s*([a-z][\w.:]*)(?:\s+(?![\s=])|;|$)(.*)")
_ENCODING = re.compile(r"(?:_e32|_e64|_dpp8?|_sdwa)+$")


class Label(NamedTuple):
    name: str


class MachineInstruction(NamedTuple):
    mnemonic: str  # Without an encoding suffix, which changes with the registers chosen.
    operands: str

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()


def statements(assembly: str) -> Iterator[Label | MachineInstruction]:
    for line in _COMMENT.sub(lambda m: m[1] or "", METADATA.sub("", assembly)).splitlines():
        if label := _LABEL.match(line):
            yield Label(label[1])
            line = line[label.end() :]
        if found := _INSTRUCTION.match(line):
            yield MachineInstruction(_ENCODING.sub("", found[1]), found[2].strip())
