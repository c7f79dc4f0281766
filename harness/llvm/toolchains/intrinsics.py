"""Finds calls of intrinsics that do not exist. LLVM compiles one as a call of a function that never links.

The toolchain is asked, since only it knows its intrinsics and the old spellings that it upgrades. It is
given the bare declarations, and prints them back. Those that it knows come back with attributes.
"""

import re

from harness.kinds.llvm import attributes, bodies, modules
from harness.kinds.llvm.canonical import parse
from harness.kinds.llvm.lexer import NAME, mask, spaced, unmask
from harness.kinds.llvm.memo import memo

_DECLARATION = re.compile(rf"^(; Unknown intrinsic\n)?declare [^@\n]*(@{NAME})(.*)", re.MULTILINE | re.ASCII)
# These may throw, so they have no attribute at all. From LLVM 21 on, the comment above tells them apart.
_MAY_BE_BARE = re.compile(r"@llvm\.(coro|experimental|seh|objc|wasm|eh|preserve|init|ssa)\.")


def declarations(text: str) -> str:
    """A module of the intrinsics that `text` declares, without attributes. Empty if there is none."""
    if "llvm." not in text:
        return ""
    entities = [entity for module in modules.split(mask(text), verbatim=True) for entity in module.entities]
    found = sorted({_bare(each.text) for each in entities if each.keyword == "declare"} - {""})
    types = [each.text for each in entities if each.keyword == "%"] if "%" in "".join(found) else []
    return unmask("".join(f"{line}\n" for line in types + found))


@memo(4096)
def _bare(declaration: str) -> str:
    name, parts = bodies.header(declaration, bodies.Locals({}))
    if not name.startswith("@llvm."):
        return ""
    return re.sub(r" !\S+ !\d+", "", attributes.SITE.sub("", spaced(parts)))


def unknown(printed: str, text: str) -> list[str]:
    """The intrinsics that `text` uses and LLVM does not know, given how it printed `declarations(text)`."""
    names = [
        name
        for comment, name, rest in _DECLARATION.findall(printed)
        if comment or not ("#" in rest or _MAY_BE_BARE.match(name))
    ]
    if not names:
        return []
    lines = (line for module in parse(text) for line in module.text.split("\n"))
    used = set(re.findall(f"@{NAME}", "\n".join(line for line in lines if not line.startswith("declare "))))
    return [name for name in names if name in used]
