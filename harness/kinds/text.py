"""Plain text: only line ends are cosmetic."""

from harness.kinds.kind import Kind


def canonicalize(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


KIND = Kind("text", 1, (".txt",), canonicalize, title="Text")
