"""AMDGPU assembly. Comments, debug directives and the numbers of local labels are cosmetic."""

import re
from collections import Counter
from collections.abc import Iterator

from harness.kinds import ptx
from harness.kinds import text as plain_text
from harness.kinds.amdgcn import debug
from harness.kinds.kind import Kind
from harness.kinds.outline import LABEL, SLOT, LineRole, Outline, Section

_SIGN = re.compile(
    r"^[ \t]*(?:\.amd(?:gcn|hsa|gpu)_|\.section\s+\.AMDGPU\.|s_(?:endpgm|setpc|set_pc|waitcnt)|v_\w+ v)",
    re.MULTILINE,
)
_STRING = r'"(?>(?:[^"\\\n]++|\\.)*)"'
# Code-object metadata is YAML, in which `;` and indentation mean something.
_METADATA = re.compile(r"^[ \t]*(\.amdgpu_(?:pal_)?metadata)\b.*\n((?s:.*?))^[ \t]*\.end_amdgpu\w*.*", re.M)
_COMMENT = re.compile(rf"({_STRING}|;;#ASM(?:START|END))|;.*|//.*|/\*(?s:.*?)\*/|(/\*(?s:.*))")
# In other assembly a semicolon after the start of a line may begin another statement.
_FOREIGN_COMMENT = re.compile(rf"({_STRING})|^[ \t]*;.*|//.*|/\*(?s:.*?)\*/|(/\*(?s:.*))", re.M)
_INSTRUCTION = re.compile(
    r"^[ \t]*(?:[\w.$]+:[ \t]*)?(?:[sv]|ds|global|flat|t?buffer|scratch|image)_\w+[ \t\r\n]", re.M
)
_SPACING = re.compile(rf"({_STRING})|[ \t]*(,)[ \t]*|[ \t]+")
_LEADING_LABEL = re.compile(r"^[ \t]*([\w.$]+:)[ \t]+(?=\S)", re.M)
_SECTION_STACK = re.compile(r"\.(previous|pushsection|popsection)\b")
_LOCAL_LABEL = re.compile(rf"{_STRING}|(?<![\w.$])(\.L[A-Za-z_]+\d[\d_]*)(?![\w.$])")
_FIGURE = re.compile(r"\.set \S+\.(\w+),")  # As in `.set kernel.num_vgpr, 5`.
_FUNCTION = re.compile(r"\.type (\S+), @function")


def _is_ptx(text: str) -> bool:
    """Whether the text is PTX. The suffix cannot tell, since LLVM writes all assembly to `.s` files."""
    return ptx.KIND.recognizes(text) and not _SIGN.search(text)


def canonicalize(text: str) -> str:
    if _is_ptx(text):
        return ptx.canonicalize(text)
    return "".join(line + "\n" for line in _renumbered(_lines(text)))


def _lines(text: str) -> list[str]:
    text = plain_text.canonicalize(text)
    is_amdgpu = _SIGN.search(text) or _INSTRUCTION.search(text)
    comment = _COMMENT if is_amdgpu else _FOREIGN_COMMENT
    parts = _METADATA.split(text)
    lines = list(_statements(parts[0], comment))
    for directive, yaml, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        kept = [line.rstrip() for line in yaml.split("\n") if line.strip()]
        lines += [directive, *kept, f".end_{directive[1:]}", *_statements(rest, comment)]
    code = [line for line in lines if not debug.DIRECTIVE.match(line)]
    faults = debug.faults(lines) if is_amdgpu else []  # Other assemblers have other grammars.
    return [*(code if _SECTION_STACK.search(text) else _without_debug_sections(code)), *faults]


def _statements(text: str, comment: re.Pattern[str]) -> Iterator[str]:
    text = _LEADING_LABEL.sub("\\1\n", comment.sub(lambda m: m[1] or m[2] or " ", text))
    for line in text.split("\n"):
        line = _SPACING.sub(lambda m: m[1] or (", " if m[2] else " "), line).strip(" ")
        if line:
            yield line


def _without_debug_sections(lines: list[str]) -> Iterator[str]:
    """Drops debug sections. A switch to another section is kept only once that section gets content."""
    wanted = current = ""
    in_debug = False
    for line in lines:
        if debug.ANY_SECTION.match(line):
            wanted, in_debug = line, bool(debug.SECTION.match(line))
            if line == ".text" or in_debug:
                continue
        elif in_debug and debug.DATA.match(line):
            continue
        in_debug = False  # An unknown statement may have changed the section.
        if wanted != current:
            current = wanted
            yield wanted
        if line != wanted:
            yield line


def _defined_labels(lines: list[str]) -> dict[str, int]:
    labels = ((line[:-1], at) for at, line in enumerate(lines) if line.startswith(".L") and line[-1] == ":")
    return {label: at for label, at in labels if _LOCAL_LABEL.fullmatch(label)}


def _without_unused_labels(lines: list[str]) -> list[str]:
    """Drops the labels that nothing refers to, since debug information adds some."""
    defined = _defined_labels(lines)
    others = [line for line in lines if line[:-1] not in defined or line[-1] != ":"]
    unused = {f"{label}:" for label in defined.keys() - set(_LOCAL_LABEL.findall("\n".join(others)))}
    return [line for line in lines if line not in unused]


def _renumbered(lines: list[str]) -> list[str]:
    lines = _without_unused_labels(lines)
    counts, names = Counter[str](), {}
    for label in _defined_labels(lines):
        prefix = label.rstrip("0123456789_")
        names[label] = f"{prefix}{counts[prefix]}"
        counts[prefix] += 1

    def renamed(match: re.Match[str]) -> str:
        return names.get(match[1], f"{match[1]}.undefined") if match[1] else match[0]

    return [_LOCAL_LABEL.sub(renamed, line) if ".L" in line else line for line in lines]


def _operation(shape: str) -> str:
    if shape == SLOT + ":":
        return LABEL
    if figure := _FIGURE.match(shape):
        return f".set {figure[1]}"
    return shape.lstrip(" -").partition(" ")[0].removesuffix(":")


def outline(text: str) -> Outline:
    if _is_ptx(text):
        return ptx.outline(text)
    lines = _without_unused_labels(_lines(text))
    defined = _defined_labels(lines)
    found = Outline(_operation, names={at: label for label, at in defined.items()})
    uses: list[int] = []

    def slot(match: re.Match[str]) -> str:
        if match[1] not in defined:
            return match[0]
        uses.append(defined[match[1]])
        return SLOT

    starts = {0: ""}
    for at, line in enumerate(lines):
        uses.clear()
        shape = _LOCAL_LABEL.sub(slot, line) if ".L" in line else line
        if shape.startswith(SLOT):
            found.names[at] = found.names[uses.pop(0)]
        found.shapes.append(shape)
        found.uses.append(tuple(uses))
        if function := _FUNCTION.fullmatch(line):
            starts[at] = function[1]
        elif line == ".amdgpu_metadata":
            starts[at] = "metadata"
    for (start, name), end in zip(starts.items(), [*list(starts)[1:], len(lines)], strict=True):
        found.sections.append(Section(name, LineRole.CODE, range(start, end)))
    return found


KIND = Kind(
    "amdgcn",
    2,
    (".s", ".amdgcn", ".asm"),
    canonicalize,
    outline,
    title="Assembly",
    is_assembly=True,
    recognizes=lambda text: bool(_SIGN.search(text)),
)
