"""Assembly as its labels and instructions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_AMD = re.compile(r"^\s*(?:\.amd(?:gcn|hsa|gpu)_|s_(?:endpgm|setpc|set_pc|waitcnt)|v_\w+ v)", re.MULTILINE)
METADATA = re.compile(r"^\s*\.(amdgpu_(?:pal_)?metadata)\b.*?^\s*\.end_\1", re.MULTILINE | re.DOTALL)
_AMD_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|;.*|//.*')
# On Arm `#1` is an operand, and in PTX a semicolon ends a statement.
_OTHER_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//.*|#(?=\s|$|(?:NO_)?APP).*', re.MULTILINE)
_LABEL = re.compile(r'\s*([\w.$]+|"[^"]*"):(?!:)')
_INSTRUCTION = re.compile(r"\s*(?:@!?%\w+\s+)?([a-z][\w.:]*)(?:\s+(?![\s=])|;|$)(.*)")
_ENCODING = re.compile(r"(?:_e32|_e64|_dpp8?|_sdwa)+$")


class Label(NamedTuple):
    name: str


class Instruction(NamedTuple):
    mnemonic: str  # Without an encoding suffix, which changes with the registers chosen.
    operands: str

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()


def is_amd(assembly: str) -> bool:
    return bool(_AMD.search(assembly))


def without_comments(assembly: str) -> str:
    return (_AMD_COMMENT if is_amd(assembly) else _OTHER_COMMENT).sub(lambda m: m[1] or "", assembly)


def statements(assembly: str) -> Iterator[Label | Instruction]:
    for line in without_comments(METADATA.sub("", assembly)).splitlines():
        if label := _LABEL.match(line):
            yield Label(label[1])
            line = line[label.end() :]
        if found := _INSTRUCTION.match(line):
            yield Instruction(_ENCODING.sub("", found[1]), found[2].strip())
