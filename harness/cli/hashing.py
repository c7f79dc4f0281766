"""Canonicalizing files that a user names."""

import gc
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from harness import kinds
from harness.errors import BadArtifact, GoldenError
from harness.kinds.kind import Kind, plain
from harness.outcomes import encoded, read_text, sha256
from harness.report.terminal import printable
lazy from harness.project import config


def print_digests(files: Sequence[str], kind: str | None = None) -> None:
    gc.freeze()  # Imported modules live until the end and canonicalizing makes few cycles, so collect rarely.
    for file in files:
        print(f"{sha256(encoded(canonical(file, kind)))}  {printable(file)}")


def canonical(file: str, name: str | None) -> str:
    text = read_text(Path("/dev/stdin" if file == "-" else file))
    kind = kind_of(Path(file), name)
    try:
        if not kind:
            plain(text)  # For bitcode, say that it is bitcode instead of asking for its kind.
            raise BadArtifact(
                f"its suffix names no kind. Pass --kind with one of {', '.join(kinds.BUILT_IN)}."
            )
        return kind.canonical(text)
    except BadArtifact as error:
        raise GoldenError(f"{file}: {error}") from None


def kind_of(file: Path, name: str | None) -> Kind | None:
    if name:
        return kinds.find(name, {} if name in kinds.RESERVED else _own_kinds())
    suffix = file.suffix.lower()
    built_in = next((kind for kind in kinds.BUILT_IN.values() if suffix in kind.suffixes), None)
    if built_in and built_in.name in kinds.RESERVED:
        return built_in
    own = next((name for name, kind in _own_kinds().items() if suffix in kind.suffixes), None)
    return kind_of(file, own) if own else built_in


@cache
def _own_kinds() -> Mapping[str, kinds.OwnKind]:
    """Returns the kinds that the surrounding project defines, if there is a project."""
    root = config.locate(Path.cwd())
    if not root:
        return {}
    project = config.load(root)
    sys.path[:0] = map(str, project.pythonpath)
    sys.dont_write_bytecode = True
    return project.kinds
