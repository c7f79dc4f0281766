"""Which statements are debug information, and whether LLVM's assembler would take them."""

import re
from collections.abc import Iterator
from itertools import pairwise

DIRECTIVE = re.compile(r"\.(loc|loc_label|file|ident|cfi_\w+)( |$)")
ANY_SECTION = re.compile(r"\.(text|data|bss|section)( |$)")
SECTION = re.compile(r'\.section "?\.debug_')
DATA = re.compile(r"\.(byte|short|long|quad|asci[iz]|[us]leb128|zero|p2align|set \.L\S+) |\.L\S+:$")

_TEXT = r'"(?:[^"\\]|\\(?:[bfnrt"\\]|[0-3]?[0-7]|[0-3][0-7][0-7]|x[0-9a-fA-F]))*"'
_COUNT = r"(?:0|[1-9][0-9]{0,8})"
_NUMBER = r"-?(?:0|[1-9][0-9]{0,19}|0x[0-9a-fA-F]{1,16})"
_SYMBOL = r'(?:[A-Za-z_$]|\.[A-Za-z_])[\w.$]*(?:@[a-zA-Z]+(?:32|64)?)?|"[^"\\]+"'
_TERM = rf"\(*(?:{_NUMBER}|{_SYMBOL})\)*"
_SUM = rf"{_TERM}(?: ?[-+] ?{_TERM})*"
_REGISTER = rf"(?:{_COUNT}|%?[a-z]\w*)"
_CFI = {
    "endproc|remember_state|restore_state|signal_frame": "",
    "startproc": "(?: simple)?",
    "sections": r" \.(?:debug|eh)_frame(?:, \.(?:debug|eh)_frame)?",
    "def_cfa_offset|adjust_cfa_offset": f" {_NUMBER}",
    "def_cfa_register|undefined|same_value|restore|return_column": f" {_REGISTER}",
    "def_cfa|offset|rel_offset|val_offset": f" {_REGISTER}, {_NUMBER}",
    "register": f" {_REGISTER}, {_REGISTER}",
    "personality|lsda": f" {_NUMBER}, (?:{_SYMBOL})",
    "escape|llvm_(?:def_aspace_cfa|register_pair|vector_registers|vector_offset|vector_register_mask)": (
        f" {_NUMBER}(?:, {_NUMBER})*"
    ),
}
_LOC_OPTION = rf"prologue_end|epilogue_begin|basic_block|is_stmt [01]|(?:isa|discriminator) {_COUNT}|view \S+"
_WELL_FORMED = "|".join(
    [
        rf"\.loc {_COUNT} {_COUNT}(?: {_COUNT})?(?: (?:{_LOC_OPTION}))*",
        rf"\.(?:file|ident) {_TEXT}",
        rf"\.file {_COUNT} {_TEXT}(?: {_TEXT})?(?: md5 0x[0-9a-fA-F]{{1,32}})?(?: source {_TEXT})?",
        *(rf"\.cfi_(?:{names}){operands}" for names, operands in _CFI.items()),
        r'\.section ("?)\.debug_[\w.]+\1(?:, "e?"(?:, [@%]progbits)?|, "e?MS", [@%]progbits, 1|, "G".*)?',
        rf"\.(?:long|quad|[us]leb128) {_SUM}(?:, {_SUM})*",
        rf"\.(?:byte|short) (?:{_NUMBER}(?:, {_NUMBER})*|\.L[\w.$]+-\.L[\w.$]+)",  # Too small for an address.
        rf"\.asci[iz] {_TEXT}(?:, {_TEXT})*",
        rf"\.zero {_COUNT}(?:, {_NUMBER})?|\.p2align [12]?[0-9](?:, {_NUMBER})?",
        rf"\.set \.L[\w.$]+, {_SUM}|\.loc_label [\w.$]+|\.L[\w.$]+:",
    ]
)
_BITS = {".byte": 8, ".short": 16, ".long": 32, ".quad": 64}
_DISTANCE = re.compile(r" (\.L[\w.$]+)-(\.L[\w.$]+)$", re.MULTILINE)
_LOCAL = re.compile(r"(?<![\w.$])\.L[\w.$]+")


def faults(lines: list[str]) -> list[str]:
    """Returns a directive for each fault. These stay in the canonical text, so broken code cannot pass."""
    starts = [at for at, line in enumerate(lines) if line.startswith(".amdgcn_target")]
    modules = (lines[start:end] for start, end in pairwise([0, *starts[1:], len(lines)]))
    found = {fault for module in modules for fault in _faults(module, is_whole=bool(starts))}
    return sorted('.warning "{}"'.format(re.sub(r'["\\]', "'", fault)) for fault in found)


def _faults(lines: list[str], is_whole: bool) -> Iterator[str]:
    """Describes each fault. A whole module must define every name that it uses; an excerpt need not."""
    well_formed = re.compile(_WELL_FORMED, re.ASCII)
    directives, data = [], []
    in_debug = False
    for line in lines:
        if DIRECTIVE.match(line):
            directives.append(line)
        elif in_debug := bool(SECTION.match(line) or (in_debug and DATA.match(line))):
            data.append(line)
    for line in {*directives, *data}:
        if not (well_formed.fullmatch(line) and _fits(line)):
            yield f"not understood: {line}"
    if is_whole:
        yield from _out_of_order(directives)
        yield from _wrong_labels(lines, "\n".join(line for line in data if not line.startswith(".asci")))


def _wrong_labels(lines: list[str], data: str) -> Iterator[str]:
    # The section of each label. It is unknown for a label made by `.set`.
    section, sections = ".text", dict[str, str | None]()
    for line in lines:
        if ANY_SECTION.match(line):
            section = line.removeprefix(".section ").partition(",")[0]
        elif line.startswith((".set .L", ".loc_label ")):
            sections[line.split()[1].rstrip(",")] = None
        elif line.startswith(".L") and line[-1] == ":":
            if line[:-1] in sections:
                yield f"{line[:-1]} is defined twice"
            sections[line[:-1]] = section
    yield from (f"{label} is not defined" for label in set(_LOCAL.findall(data)) - sections.keys())
    for end, start in _DISTANCE.findall(data):
        if len({sections.get(end), sections.get(start)} - {None}) > 1:
            yield f"{end} and {start} are in different sections"


def _fits(line: str) -> bool:
    directive, _, values = line.partition(" ")
    if directive not in _BITS:
        return True
    numbers = [int(each, 0) for each in values.split(", ") if re.fullmatch(_NUMBER, each)]
    bits = _BITS[directive]
    return all(-(2 ** (bits - 1)) <= each < 2**bits for each in numbers) and line.count("(") == line.count(
        ")"
    )


def _out_of_order(directives: list[str]) -> Iterator[str]:
    files: set[str] = set()
    in_frame = False
    for line in directives:
        name, number, *_ = [*line.split(" "), ""]
        if name == ".file" and number.isdecimal():
            if number in files and number != "0":
                yield f"file {number} is defined twice"
            files.add(number)
        elif name == ".loc" and number not in files:
            yield f"file {number} is not defined"
        elif name.startswith(".cfi_") and name != ".cfi_sections":
            if in_frame == (name == ".cfi_startproc"):
                yield f"{name} is out of place"
            in_frame = name != ".cfi_endproc"
    if in_frame:
        yield ".cfi_endproc is missing"
    if (numbered := files - {"0"}) != set(map(str, range(1, len(numbered) + 1))):
        yield "the numbers of the files have a gap"
