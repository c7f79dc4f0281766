"""LLVM IR, canonicalized from its text alone, so that no digest depends on an LLVM."""

import re

from harness.errors import BadArtifact
from harness.kinds.kind import Kind
from harness.kinds.llvm.canonical import SEPARATOR, canonical
from harness.kinds.llvm.outline import outline
from harness.outcomes import decoded

_FUNCTION = re.compile(r"^define ", re.MULTILINE)
_DEFINITION = re.compile(r"^define |^@\S+ = (?!extern)", re.MULTILINE)
_TRIPLE = re.compile(r'^target triple = "([^"]*)"', re.MULTILINE)


def _check(canonical_text: str, triple: str | None) -> None:
    modules = canonical_text.removeprefix(SEPARATOR).split("\n" + SEPARATOR)
    if not _FUNCTION.search(canonical_text):
        raise BadArtifact('the output defines no function. If it is not LLVM IR, set kind="text".')
    for number, module in enumerate(modules, 1):
        which = f"module {number} of {len(modules)}" if len(modules) > 1 else "the module"
        if not _DEFINITION.search(module):
            raise BadArtifact(f"{which} has no definition. Leave it out of the output.")
        found = (_TRIPLE.findall(module) or [""])[-1]
        if triple is not None and found != triple:
            has = f"has the triple {found!r}" if found else "has no triple"
            raise BadArtifact(f"{which} {has}, but the family declares {triple!r}.")


def _serialize(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return decoded(value)
    if isinstance(value, list | tuple):
        members = list(map(_serialize, value))
        for number, member in enumerate(members, 1):
            if not member.removeprefix("\ufeff").strip():
                raise BadArtifact(f"module {number} of {len(members)} is empty. Leave it out of the list.")
        return "\n".join(members)
    # Recognized by its class name, since a flavor's interpreter may have another llvmlite, or none.
    if any(c.__module__.startswith("llvmlite.") and "Module" in c.__name__ for c in type(value).__mro__):
        return str(value)
    raise BadArtifact(
        f"the emitter returned {type(value).__name__}. Return str, bytes, an llvmlite module or a list "
        "of them; a dict of several outputs needs `outputs=`."
    )


KIND = Kind("llvm", 2, (".ll",), canonical, outline, _check, _serialize, title="LLVM IR", compiles=True)
