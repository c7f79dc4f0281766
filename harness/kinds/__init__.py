"""The kinds of artifact. A new one is a module with a `KIND`, and its name in `BUILT_IN`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import BadArtifact, GoldenError, nearest
from harness.functions import Function, name_of, resolved
from harness.kinds import amdgcn, json, llvm, mlir, ptx, text
from harness.kinds.kind import Kind
from harness.outcomes import Artifact, encoded, sha256

BUILT_IN: dict[str, Kind] = {
    module.KIND.name: module.KIND for module in (llvm, amdgcn, ptx, mlir, json, text)
}
RESERVED = frozenset(module.KIND.name for module in (llvm, amdgcn, json, text))
"""A project's own kind may take the name or the suffixes of any other."""

DEFAULT = llvm.KIND.name
DEFAULT_ASSEMBLY = amdgcn.KIND.name


def compiles(name: str) -> bool:
    """Whether LLVM takes artifacts of this kind as input."""
    return name in BUILT_IN and BUILT_IN[name].compiles


def canonical_digest(artifact: Artifact, name: str) -> str | None:
    """None unless `name` is a built-in kind that can read the text."""
    try:
        return sha256(encoded(BUILT_IN[name].canonical(artifact.text()))) if name in BUILT_IN else None
    except BadArtifact:
        return None


def is_assembly(name: str) -> bool:
    return name in BUILT_IN and BUILT_IN[name].is_assembly


def of_files(paths: Sequence[Path]) -> str:
    """Guesses the kind of a family of files, for when the user names none."""
    suffixes = {path.suffix.lower() for path in paths}
    name = next((name for name, kind in BUILT_IN.items() if suffixes <= set(kind.suffixes)), DEFAULT)
    if name in RESERVED:
        return name
    # Dumps of several stages often share a suffix, whatever they hold.
    with paths[0].open("rb") as file:
        return DEFAULT if any(line.startswith(b"define ") for line in file) else name


@dataclass(frozen=True)
class OwnKind:
    """A `[kind.NAME]` table of golden.toml."""

    canonicalizer: Function
    version: int = 1
    suffixes: tuple[str, ...] = ()


def find(name: str, own: Mapping[str, OwnKind]) -> Kind:
    if name in own:
        kind = Kind(name, own[name].version, own[name].suffixes, text.canonicalize)
        return with_canonicalizer(kind, own[name].canonicalizer)
    if name in BUILT_IN:
        return BUILT_IN[name]
    raise GoldenError(f"there is no kind {name!r}. {nearest(name, [*BUILT_IN, *own])}")


def with_canonicalizer(kind: Kind, function: Function) -> Kind:
    """`kind` with the user's function in place of its own canonical form."""
    call = resolved(function)

    def canonicalize(source: str) -> str:
        result = call(source)
        if not isinstance(result, str) or (source.strip() and not result.strip()):
            raise BadArtifact(f"the canonicalizer {name_of(call)} returned {result!r:.60}. Return the text.")
        return result

    return replace(kind, canonicalize=canonicalize, outline=None, built_in=False)
