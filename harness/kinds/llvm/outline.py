"""LLVM IR laid out for diffing: an argument or attribute to a line, and metadata where it is used."""

import re
from functools import lru_cache

from harness.kinds.llvm import attributes
from harness.kinds.llvm.canonical import Module, parse
from harness.kinds.llvm.lexer import NAME, items, operands, spaced, unmask
from harness.kinds.llvm.metadata import REFERENCE
from harness.kinds.outline import ARGUMENT, ATTRIBUTE, LABEL, SLOT, LineRole, Outline, Section

_LONGEST_INLINE_NODE = 160
_DEEPEST_INLINE_NODE = 8

# `%b1@f` is our own spelling for a block of the function `@f`.
_LOCAL = re.compile(rf"((?<![\w.$])%[vb]\d+(?:@{NAME})?(?![-\w$.])|!\d+)", re.ASCII)
_BLOCK_USE = re.compile(rf"((?:blockaddress\(|uselistorder_bb )(@{NAME}), %b\d+)", re.ASCII)
_LABEL = re.compile(r"b\d+:")
_SYMBOL = re.compile(rf"(@{NAME})\(", re.ASCII)
_ENTITY = re.compile(r"\S+(?= = )|target \w+|module asm")
_OPERATION = re.compile(
    r"(?:\0 = )?(?:(?:must|no)?tail |distinct )?"
    rf'({ATTRIBUTE} (?:"[^"]*"|\w+)|target \w+|!\S+ holds(?:[^"]*"[^"]*")?|[^ (,]*)'
)
_DEFINED_BY_SIGIL = {"@": "global", "%": "type", "$": "comdat", "!": "metadata"}


@lru_cache(maxsize=65536)
def _operation(shape: str) -> str:
    if shape == SLOT + ":":
        return LABEL
    word: str = _OPERATION.findall(shape[:200])[0]
    if " holds" in word:
        return " ".join([word.partition(" ")[0], *re.findall(r'"[^"]*"', word)])
    return _DEFINED_BY_SIGIL.get(word[:1], word)


def outline(text: str) -> Outline:
    found = Outline(_operation)
    for module in parse(text):
        _Layout(found, module).add()
    return found


class _Layout:
    def __init__(self, found: Outline, module: Module) -> None:
        self._outline, self._module = found, module
        self._lines: list[str] = []
        self._first = len(found.shapes)
        self._scopes: list[tuple[range, dict[str, int]]] = []
        self._shared: dict[str, int] = {}  # Nodes and blocks, which any section may use.
        self._inline: dict[str, str | None] = {}

    def add(self) -> None:
        if self._first:
            self._section("; module", LineRole.OTHER, ["; next module"])
        lines = iter(self._module.text.split("\n"))
        for line in lines:
            if line.startswith("define ") and line.endswith(" {"):
                self._function(line[:-2], list(iter(lines.__next__, "}")))
            elif line.startswith("declare ") and (symbol := _SYMBOL.search(line)):
                self._section(symbol[1], LineRole.DECLARATION, self._with_attributes(line))
            elif line.startswith("!") and " = !{" in line and self._module.nodes:
                name, _, members = line.partition(" = ")
                held = [f"{name} holds {spaced(member)}" for member in operands(members)]
                self._section(name, LineRole.OTHER, held or [line])
            elif line:
                entity = _ENTITY.match(line)
                self._section(entity[0] if entity else "", LineRole.OTHER, [line])
        for span, scope in self._scopes:
            for line in self._lines[span.start - self._first : span.stop - self._first]:
                self._shape(line, scope)

    def _function(self, header: str, body: list[str]) -> None:
        header, *attribute_lines = self._with_attributes(header)
        parts = items(header)
        at = next((at for at in range(1, len(parts)) if parts[at - 1][0] == "@" and parts[at][0] == "("), 0)
        name, arguments = (parts[at - 1], operands(parts[at])) if at else ("", [])
        if at:
            parts[at] = "(...)" if ["..."] in arguments else "()"
        lines = [spaced(parts), *attribute_lines]
        lines += [f"{last} = {ARGUMENT} {spaced(rest)}" for *rest, last in arguments if last != "..."]
        lines += ["%" + line if _LABEL.fullmatch(line) else line.removeprefix("  ") for line in body]
        scope = self._section(name, LineRole.CODE, lines)
        for written, positional in self._module.local_names.get(name, {}).items():
            if positional in scope:
                self._outline.names[scope[positional]] = unmask(written)
        self._shared |= {block + name: line for block, line in scope.items() if block[1] == "b"}

    def _with_attributes(self, header: str) -> list[str]:
        site = attributes.SITE.search(header)
        listed = self._module.sites[site[1]] if site else ()
        return [attributes.SITE.sub("", header), *(f"{ATTRIBUTE} {attribute}" for attribute in listed)]

    def _section(self, name: str, role: LineRole, lines: list[str]) -> dict[str, int]:
        start, scope = self._first + len(self._lines), {}
        for line in lines:
            if line[0] == "%" and line[1] in "vb" and role is LineRole.CODE:
                scope[line.partition(" ")[0].removesuffix(":")] = self._first + len(self._lines)
            if "#{" in line:
                line = attributes.SITE.sub(lambda m: "".join(" " + a for a in self._module.sites[m[1]]), line)
            if "!" in line and self._module.nodes:
                self._add_with_nodes(line)
            else:
                self._lines.append(line)
        span = range(start, self._first + len(self._lines))
        self._outline.sections.append(Section(unmask(name), role, span))
        self._scopes.append((span, scope))
        return scope

    def _add_with_nodes(self, line: str) -> None:
        """Adds a line. A distinct or long metadata node gets a line of its own after its first use."""
        pending = [line]
        while pending:
            line = pending.pop()
            defines = line.partition(" = ")[0] if line[0] == "!" and line[1].isdigit() else ""
            if defines:
                at = self._shared[defines] = self._first + len(self._lines)
                self._outline.names[at] = defines
            line = defines + REFERENCE.sub(lambda m: self._inlined(m[0], 0) or m[0], line[len(defines) :])
            self._lines.append(line)
            for node in reversed(REFERENCE.findall(line)):
                if node not in self._shared:
                    self._shared[node] = 0
                    pending.append(f"{node} = {self._module.nodes[node]}")

    def _inlined(self, name: str, depth: int) -> str | None:
        if name not in self._inline:
            self._inline[name] = None  # A node that refers back to itself finds this entry.
            node = self._module.nodes[name]
            if not node.startswith("distinct") and depth < _DEEPEST_INLINE_NODE:
                node = REFERENCE.sub(lambda m: self._inlined(m[0], depth + 1) or m[0], node)
                if not REFERENCE.search(node) and len(unmask(node)) <= _LONGEST_INLINE_NODE:
                    self._inline[name] = node
        return self._inline[name]

    def _shape(self, line: str, scope: dict[str, int]) -> None:
        if "blockaddress(" in line or line.startswith("uselistorder_bb"):
            line = _BLOCK_USE.sub(r"\1\2", line)
        parts = _LOCAL.split(line)
        lines = [scope.get(name) or self._shared.get(name) for name in parts[1::2]]
        if all(lines):
            shape = SLOT.join(parts[::2])
        else:  # For example a type called `%v0`.
            parts[1::2] = [SLOT if at else name for name, at in zip(parts[1::2], lines, strict=True)]
            shape = "".join(parts)
        self._outline.shapes.append(unmask(shape) if '"' in shape else shape)
        self._outline.uses.append(tuple(filter(None, lines))[shape[0] == SLOT :])
