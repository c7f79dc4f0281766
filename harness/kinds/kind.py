"""What the harness needs to know about one kind of artifact."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.errors import BadArtifact
from harness.kinds.outline import Outline, Tree

_BITCODE = ("BC\udcc0\udcde", "\udcde\udcc0\x17\x0b")


@dataclass(frozen=True)
class Kind:
    name: str
    version: int  # Raise it whenever any text canonicalizes differently.
    suffixes: tuple[str, ...]
    canonicalize: Callable[[str], str]
    # Prepares a text for diffing. Without it, canonical texts are compared line by line.
    outline: Callable[[str], Outline | Tree] | None = None
    # Given canonical text and the family's triple, raises BadArtifact for what must never be blessed.
    check: Callable[[str, str | None], None] | None = None
    # Turns what an emitter returned into text, if that was not text already.
    serialize: Callable[[object], str] | None = None
    built_in: bool = True
    title: str = "Output"  # What reports call it.
    compiles: bool = False  # Whether LLVM takes it as input.
    is_assembly: bool = False
    # Whether a text is plainly of this kind. Only assembly needs it, since every vendor's is in `.s` files.
    recognizes: Callable[[str], bool] = lambda text: False

    def canonical(self, text: str) -> str:
        return self.canonicalize(plain(text))


def plain(text: str) -> str:
    """Returns `text` without its byte order mark. Raises BadArtifact if it is not text."""
    if text.startswith(_BITCODE):
        raise BadArtifact("this is LLVM bitcode, not text. Emit it with -S, or convert it with llvm-dis.")
    if "\0" in text:
        raise BadArtifact("this holds NUL bytes, so it is binary or UTF-16. Write it as UTF-8 text.")
    return text.removeprefix("\ufeff")
