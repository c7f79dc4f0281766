"""Splits an output into modules, since LLVM takes one at a time. Their text is not changed."""

import re
from dataclasses import dataclass

from harness.outcomes import encoded

_QUOTED_OR_COMMENT = r'"[^"]*"|;[^\n\r]*|/\*.*?\*/'
_GAP = r"(?>(?:\s++|;[^\n\r]*+)*)"
_HEADER = rf'(?P<key>source_filename|target\s+(?:triple|datalayout)){_GAP}={_GAP}"(?P<value>[^"]*)"'
# Strings and comments are matched so that a header inside one is passed over.
_TOKEN = re.compile(rf"{_QUOTED_OR_COMMENT}|{_HEADER}", re.DOTALL)
_BLANK = re.compile(r"(?>(?:\s++|;[^\n\r]*+|/\*.*?\*/)*)", re.DOTALL)
_CPU = re.compile(rf'"target-cpu"\s*=\s*"([^"]+)"|{_QUOTED_OR_COMMENT}', re.DOTALL)
_DEBUG_VERSION = re.compile(r'(!\s*)"Debug Info Version"')
_EMISSION_KIND = re.compile(r"emissionKind:\s*\w+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


@dataclass(frozen=True)
class Unit:
    text: str
    triple: str  # Empty if the module names no target.
    layout: str  # Empty if it has none.
    layout_at: int | None  # Where to put the target's data layout, if the module has none.

    @property
    def cpu(self) -> str:
        """The first `target-cpu` attribute."""
        return next((found[1] for found in _CPU.finditer(self.text) if found[1]), "")


def split(text: str) -> list[Unit]:
    # Escapes mean the same to LLVM, and llvmlite takes only valid UTF-8.
    text = text.removeprefix("\ufeff")
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda m: "".join(f"\\{byte:02X}" for byte in encoded(m[0])), text)
    starts, header_end = [0], 0
    for header in _headers(text):
        if not _BLANK.fullmatch(text, header_end, header.start()):
            starts.append(header.start())
        header_end = header.end()
    return [_unit(text[start:end]) for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


def without_paths(unit: Unit, *, strip: bool = True) -> Unit:
    """The same code without its file name and debug info, which would carry paths into the assembly.

    LLVM strips the debug info of a module that does not say which version it is. Without `strip` the
    info stays in the module, and LLVM is told to write none.
    """
    if strip:
        text = _DEBUG_VERSION.sub(r'\1"Stripped"', unit.text)
    else:
        text = _EMISSION_KIND.sub("emissionKind: NoDebug", unit.text)
    return _unit(_with_header(text, "source_filename", "module"))


def retargeted(unit: Unit, triple: str, appendix: str) -> Unit:
    """Sets the target without moving any line, so that LLVM's messages point into the emitted text."""
    if triple == unit.triple and not appendix:
        return unit
    text = _with_header(unit.text, "triple", triple)
    return _unit(f'target triple = "{triple}" {text}{appendix}')


def _with_header(text: str, key: str, value: str) -> str:
    for header in reversed(_headers(text)):
        if header["key"].endswith(key):
            text = text[: header.start("value")] + value + text[header.end("value") :]
    return text


def _headers(text: str) -> list[re.Match[str]]:
    # Most outputs have all their headers at the top, so the scan stops after the last candidate.
    last = max(map(text.rfind, ("source_filename", "triple", "datalayout")))
    found = []
    for token in _TOKEN.finditer(text):
        if token.start() > last:
            break
        if token["key"]:
            found.append(token)
    return found


def _unit(text: str) -> Unit:
    headers = _headers(text)
    values = {header["key"].split()[-1]: header["value"] for header in headers}
    triple, layout = values.get("triple", ""), values.get("datalayout", "")
    # llvmlite writes `unknown-unknown-unknown` and an empty layout unless it is told otherwise.
    if triple.partition("-")[0] in ("", "unknown"):
        return Unit(text, "", layout, None)
    return Unit(text, triple, layout, None if layout else headers[-1].end())
