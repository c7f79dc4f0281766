"""Assembly of any other target, such as the host. Only its instructions are counted."""

import re
from collections.abc import Iterator

from harness.kinds import text
from harness.llvm.targets.target import Target

# `#` starts a comment only before a space, since `#1` is an operand on Arm.
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//.*|#(?=\s|$|(?:NO_)?APP).*', re.MULTILINE)
_ORIGIN = re.compile(r"\.(?:ident|file)\s")
_LABEL = re.compile(r'(?:[\w.$]+|"[^"]*"):(?!:)\s*')
_INSTRUCTION = re.compile(r"(?:@!?%\w+\s+)?([a-z][\w.:]*)(?:\s+(?![\s=])|;|$)")


def _lines(assembly: str) -> Iterator[str]:
    for written in _COMMENT.sub(lambda m: m[1] or "", assembly).splitlines():
        line = " ".join(written.split(None, 1)).rstrip()
        if line and not _ORIGIN.match(line):
            yield line


def _mnemonics(assembly: str) -> Iterator[str]:
    for line in _lines(assembly):
        label = _LABEL.match(line)
        if found := _INSTRUCTION.match(line, label.end() if label else 0):
            yield found[1]


def _comparable(assembly: str) -> str:
    return "".join(f"{line}\n" for line in _lines(assembly))


TARGET = Target(text.KIND, _mnemonics, _comparable)
