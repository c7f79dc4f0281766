"""LLVM IR laid out for diffing: an argument or attribute to a line, and metadata where it is used."""

import re

from harness.kinds.llvm import attributes
from harness.kinds.llvm.canonical import Module, parse
from harness.kinds.llvm.lexer import NAME, items, operands, spaced, unmask
from harness.kinds.llvm.memo import memo
from harness.kinds.llvm.metadata import REFERENCE
from harness.kinds.outline import ARGUMENT, ATTRIBUTE, LABEL, SLOT, LineRole, Outline, Section

_LONGEST_INLINE_NODE = 160
_DEEPEST_INLINE_NODE = 8

# A masked string holds one NUL too, so slots are doubled until they have been counted.
_OPEN_SLOT = 2 * SLOT

# `%b1@f` is our own spelling for a block of the function `@f`. Each branch starts with a fixed character,
# which `re` finds quickly.
_LOCAL = re.compile(rf"(%(?<![\w.$]%)[vb]\d++(?:@{NAME})?(?![-\w$.])|!\d++)", re.ASCII)
_BLOCK_USE = re.compile(rf"((?:blockaddress\(|uselistorder_bb )(@{NAME}), %b\d+)", re.ASCII)
_LABEL = re.compile(r"b\d+:")
_SYMBOL = re.compile(rf"(@{NAME})\(", re.ASCII)
_ENTITY = re.compile(r"\S+(?= = )|target \w+|module asm")
_OPERATION = re.compile(
    r"(?:\0 = )?(?:(?:must|no)?tail |distinct )?"
    rf'({ATTRIBUTE} (?:"[^"]*"|\w+)|target \w+|!\S+ holds(?:[^"]*"[^"]*")?|[^ (,]*)'
)
_DEFINED_BY_SIGIL = {"@": "global", "%": "type", "$": "comdat", "!": "metadata"}


@memo(65536)
def _operation(shape: str) -> str:
    if shape == SLOT + ":":
        return LABEL
    start = _OPERATION.match(shape, 0, 200)
    word = start[1] if start else ""
    if " holds" in word:
        return " ".join([word.partition(" ")[0], *re.findall(r'"[^"]*"', word)])
    return _DEFINED_BY_SIGIL.get(word[:1], word)


def outline(text: str) -> Outline:
    found = Outline(_operation)
    for module in parse(text):
        _Layout(found, module).add()
    return found


@memo(2048)
def _without_arguments(header: str) -> tuple[str, str, tuple[str, ...]]:
    """A function's name, its header with empty parentheses, and a line for each argument."""
    parts = items(header)
    at = next((at for at in range(1, len(parts)) if parts[at - 1][0] == "@" and parts[at][0] == "("), 0)
    name, arguments = (parts[at - 1], operands(parts[at])) if at else ("", [])
    if at:
        parts[at] = "(...)" if ["..."] in arguments else "()"
    lines = tuple(f"{last} = {ARGUMENT} {spaced(rest)}" for *rest, last in arguments if last != "...")
    return name, spaced(parts), lines


def _as_definition(line: str) -> str:
    return "%" + line if _LABEL.fullmatch(line) else line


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
            self._shape(self._lines[span.start - self._first : span.stop - self._first], scope)

    def _function(self, header: str, body: list[str]) -> None:
        header, *attribute_lines = self._with_attributes(header)
        name, header, arguments = _without_arguments(header)
        body = [line[2:] if line[:2] == "  " else _as_definition(line) for line in body]
        scope = self._section(name, LineRole.CODE, [header, *attribute_lines, *arguments, *body])
        names = self._outline.names
        for written, positional in self._module.local_names.get(name, {}).items():
            if positional in scope:
                names[scope[positional]] = unmask(written) if '"' in written else written
        self._shared |= {block + name: line for block, line in scope.items() if block[1] == "b"}

    def _with_attributes(self, header: str) -> list[str]:
        if not (site := attributes.SITE.search(header)):
            return [header]
        listed = self._module.sites[site[1]]
        return [attributes.SITE.sub("", header), *(f"{ATTRIBUTE} {attribute}" for attribute in listed)]

    def _section(self, name: str, role: LineRole, lines: list[str]) -> dict[str, int]:
        first, added, is_code = self._first, self._lines, role is LineRole.CODE
        start, scope = first + len(added), {}
        for line in lines:
            if is_code and line[:2] in ("%v", "%b"):
                scope[line.partition(" ")[0].removesuffix(":")] = first + len(added)
            if "#{" in line:
                line = attributes.SITE.sub(lambda m: "".join(" " + a for a in self._module.sites[m[1]]), line)
            if "!" in line and self._module.nodes:
                self._add_with_nodes(line)
            else:
                added.append(line)
        span = range(start, first + len(added))
        self._outline.sections.append(Section(unmask(name), role, span))
        self._scopes.append((span, scope))
        return scope

    def _add_with_nodes(self, line: str) -> None:
        """Adds a line. A distinct or long metadata node gets a line of its own after its first use."""
        pending = [line]
        while pending:
            line = pending.pop()
            defines = line.partition(" = ")[0] if line[0] == "!" and line[1:2].isdigit() else ""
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

    def _shape(self, lines: list[str], scope: dict[str, int]) -> None:
        """Takes the names out of a section's lines. One pass over all of them is the quickest."""
        text = "\n".join(lines)
        if "blockaddress(" in text or "uselistorder_bb" in text:
            text = "\n".join(map(_with_own_blocks, lines))
        parts = _LOCAL.split(text)
        if not (names := parts[1::2]):  # As in most declarations and globals.
            self._outline.uses += [()] * len(lines)
            self._outline.shapes += map(unmask, text.split("\n"))
            return
        targets = list(map(scope.get, names))
        if not all(targets):
            targets = [scope.get(name) or self._shared.get(name) for name in names]
        if all(targets):
            text = _OPEN_SLOT.join(parts[::2])
        else:  # For example a type called `%v0`.
            parts[1::2] = [_OPEN_SLOT if at else name for name, at in zip(names, targets, strict=True)]
            text = "".join(parts)
        shapes, slots, end = text.split("\n"), tuple(filter(None, targets)), 0
        self._outline.uses += [
            slots[end + (shape[0] == SLOT) : (end := end + shape.count(_OPEN_SLOT))] for shape in shapes
        ]
        shapes = text.replace(_OPEN_SLOT, SLOT).split("\n")
        self._outline.shapes += [unmask(shape) if '"' in shape else shape for shape in shapes]


def _with_own_blocks(line: str) -> str:
    names_a_block = "blockaddress(" in line or line.startswith("uselistorder_bb")
    return _BLOCK_USE.sub(r"\1\2", line) if names_a_block else line
