"""Whether LLVM keeps a module's debug information. It discards all of it if any is inconsistent.

That changes the program only on NVPTX, where ptxas then optimizes more. LLVM has about a hundred such checks.
Few apply to plain line tables, as Triton writes, so those are made here. Any other debug information counts
by a digest of its structure, so that an edit which could make it inconsistent is never cosmetic.
"""

import hashlib
import re
from collections.abc import Container, Iterable, Iterator, Mapping

from harness.kinds.llvm import metadata
from harness.kinds.llvm.grammar import nodes
from harness.kinds.llvm.lexer import NAME, items, operands, spaced, spelled
from harness.kinds.llvm.memo import memo
from harness.kinds.llvm.modules import Entity

# The nodes of line tables, with the fields that they may have. An empty list is as good as no field.
_PLAIN = {
    "DICompileUnit": """language file producer isOptimized runtimeVersion emissionKind splitDebugInlining
        nameTableKind""",
    "DIFile": "filename directory checksumkind checksum",
    "DISubprogram": "name linkageName scope file line type scopeLine flags spFlags unit",
    "DISubroutineType": "cc types",
    "DIBasicType": "name size encoding",
    "DIDerivedType": "tag name baseType size dwarfAddressSpace",
    "DILexicalBlock": "scope file line column",
    "DILexicalBlockFile": "scope file discriminator",
    "DILocation": "line column scope inlinedAt",
}
_PLAIN_FLAGS = {f"DIFlag{name}" for name in ("Prototyped", "AllCallsDescribed", "Artificial", "NoReturn")}
_DIGITS = {"CSK_MD5": 32, "CSK_SHA1": 40, "CSK_SHA256": 64}
_ATTACHED = re.compile(r"!(dbg|llvm\.loop)\s*(![0-9]+)")
_BEYOND_LINES = re.compile(r"!DI|#dbg_|llvm\.dbg\.")
_CALLED = re.compile(rf"(@{NAME})\s*\(", re.ASCII)
_MARKED = re.compile(r"!dbg|!DI|#dbg_|llvm\.dbg\.|!llvm\.loop")
_LOCAL_OR_GROUP = re.compile(rf"%{NAME}|#[0-9]+", re.ASCII)
_POSITION = re.compile(r"\b(line|column|scopeLine): [1-9][0-9]*")
_WORDING = re.compile(r'\b(filename|directory|producer|name|linkageName): "[^"]+"')
_CHECKSUM = re.compile(r'(?<=checksum: ")[0-9a-fA-F]+')


def doubts(entities: list[Entity], numbered: Mapping[str, str], kept: Container[str]) -> list[str]:
    """Takes the entities as they were written. Nodes that are `kept` count anyway."""
    units = next((each.text for each in entities if each.name == "!llvm.dbg.cu"), "")
    code = [each for each in entities if each.keyword in ("define", "declare", "@")]
    dropped = {name: node for name, node in numbered.items() if name not in kept}
    listed = metadata.REFERENCE.findall(units)
    if (
        not any(map(_has_more_than_lines, code))
        and all(_is_plain(name, node, numbered, listed) for name, node in dropped.items() if "!DI" in node)
        and _are_locations_at_home(code, numbered)
    ):
        return []
    return [f"debug information of structure {_structure(units, code, numbered)}"]


def _has_more_than_lines(entity: Entity) -> bool:
    if entity.keyword == "@":
        return "!dbg" in entity.text
    return bool(_BEYOND_LINES.search(entity.text + entity.body))


@memo(16384)
def _fields(node: str) -> dict[str, str]:
    if nodes.head(node) not in _PLAIN:
        return {}
    return {each[0].removesuffix(":"): spaced(each[1:]) for each in operands(items(node)[-1]) if each}


def _is_plain(name: str, node: str, numbered: Mapping[str, str], units: list[str]) -> bool:
    head = nodes.head(node)
    if head not in _PLAIN:
        return False
    fields = {key: v for key, v in _fields(node).items() if numbered.get(v, v).strip() != "!{}"}
    if not fields.keys() <= set(_PLAIN[head].split()):
        return False
    if head != "DICompileUnit" and node.count("!DI") > 1:  # A node within a node.
        return False
    if head != "DISubprogram" and _is_declaration(numbered.get(fields.get("scope", ""), "")):
        return False
    match head:
        case "DICompileUnit":
            file = fields.get("file", "")
            return name in units and _fields(numbered.get(file, file)).get("filename", '""') != '""'
        case "DIFile" if "checksum" in fields:
            digits = _DIGITS.get(fields.get("checksumkind", ""), 0)
            return bool(re.fullmatch(rf'"[0-9a-fA-F]{{{digits}}}"', fields["checksum"]))
        case "DISubprogram":
            flags = set(fields.get("flags", "DIFlagPrototyped").split(" | "))
            if _is_declaration(node):
                fits = "unit" not in fields and flags == {"DIFlagPrototyped"} and node[0] == "!"
            else:
                fits = fields.get("unit", "null") != "null" and flags <= _PLAIN_FLAGS
            return (
                fits
                and fields.get("spFlags", "").startswith("DISPFlag")
                and all(fields.get(key, "null") != "null" for key in ("file", "type"))
                and nodes.head(numbered.get(fields.get("scope", ""), "!DIFile")) == "DIFile"
            )
        case "DIDerivedType":
            return fields.get("tag") == "DW_TAG_pointer_type"
        case "DILexicalBlock":
            return fields.get("line", "0") != "0"
    return True


def _is_declaration(node: str) -> bool:
    return nodes.head(node) == "DISubprogram" and "DISPFlagDefinition" not in _fields(node).get("spFlags", "")


def _are_locations_at_home(code: list[Entity], numbered: Mapping[str, str]) -> bool:
    """Each location must lead to its function's subprogram, and calls between such functions need one."""
    own = {_name(each): _ATTACHED.findall(each.text) for each in code if "!dbg" in each.text}
    functions = {_name(each): each for each in code if each.keyword == "define"}
    subprograms = {name: found[0][1] for name, found in own.items() if len(found) == 1}
    defined = [node for name, node in subprograms.items() if name in functions]
    if len(subprograms) < len(own) or len(set(defined)) < len(defined):
        return False
    if any(
        _is_declaration(numbered.get(node, "")) == (name in functions) for name, node in subprograms.items()
    ):
        return False
    homes: dict[str, str] = {}
    for name, function in functions.items():
        for location in _locations(function.body, numbered):
            if _home(location, numbered, homes) != subprograms.get(name):
                return False
        bare = (line for line in function.body.split("\n") if "@" in line and "!dbg" not in line)
        if name in own and any(spelled(callee) in own for line in bare for callee in _CALLED.findall(line)):
            return False
    return True


def _name(entity: Entity) -> str:
    return spelled(found[1]) if (found := _CALLED.search(entity.text)) else entity.name


def _locations(body: str, numbered: Mapping[str, str]) -> Iterator[str]:
    for kind, name in set(_ATTACHED.findall(body)):
        if kind == "dbg":
            yield name
        else:
            members = metadata.REFERENCE.findall(numbered.get(name, ""))
            yield from (each for each in members if nodes.head(numbered.get(each, "")) == "DILocation")


def _home(name: str, numbered: Mapping[str, str], homes: dict[str, str]) -> str:
    """The subprogram that a location was inlined into, or else lies in. Empty if there is none."""
    path = []
    while name not in homes:
        homes[name] = ""  # So a cycle ends.
        path.append(name)
        if nodes.head(node := numbered.get(name, "")) == "DISubprogram":
            homes[name] = name
        elif (parent := _fields(node).get("inlinedAt", "null")) != "null":
            name = parent
        else:
            name = _fields(node).get("scope", name)
    homes |= dict.fromkeys(path, homes[name])
    return homes[name]


def _structure(units: str, code: Iterable[Entity], numbered: Mapping[str, str]) -> str:
    """Without positions, paths, names and numbering, on which consistency does not depend."""
    lines = (line for each in code for line in f"{each.text}\n{each.body}".split("\n"))
    text = "\n".join([units, *(line for line in lines if _MARKED.search(line) or "call " in line)])
    reached = metadata.reached("", text, dict(numbered))[1]
    text = metadata.renumbered("\n".join([text, *reached.values()]), reached)
    text = _WORDING.sub(r"\1", _POSITION.sub(r"\1", _LOCAL_OR_GROUP.sub("", text)))
    text = "".join(_CHECKSUM.sub(lambda found: str(len(found[0])), text).split())
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
