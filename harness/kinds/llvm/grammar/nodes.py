"""Metadata nodes, and the debug records that use them."""

import re
from functools import cache

from harness.kinds.llvm.grammar import Malformed, Need, dwarf, values
from harness.kinds.llvm.lexer import items, operands, spaced

ANY, TUPLE, LOCATION, SUBPROGRAM = "a node", "a tuple", "a DILocation", "a DISubprogram"
UNIT, GLOBAL_VARIABLE, ASSIGNMENT = "a DICompileUnit", "a DIGlobalVariableExpression", "a DIAssignID"

LIST_OF, _ENTITY = "a list, each member ", "a debug entity"
NUMBERS, _RETAINED = f"{LIST_OF}a number", "a debug entity or variable"

_LOCAL_SCOPES = {"DISubprogram", "DILexicalBlock", "DILexicalBlockFile"}
_TYPES = {f"DI{name}Type" for name in "Basic Derived Composite Subroutine String Subrange FixedPoint".split()}
_SCOPES = _LOCAL_SCOPES | _TYPES | {"DIFile", "DICompileUnit", "DINamespace", "DIModule", "DICommonBlock"}
_SORTS = {"a local scope": _LOCAL_SCOPES, "a scope": _SCOPES, "a debug type": _TYPES, TUPLE: {""}}

# The fields of each node. `!` marks one that is required.
_TYPE = "tag name file line scope size align flags"
_BOUNDS = "lowerBound upperBound stride"
_NODES = {
    "DIAssignID": "",
    "DIBasicType": f"{_TYPE} encoding num_extra_inhabitants dataSize",
    "DICommonBlock": "scope! declaration name file line",
    "DICompileUnit": """
        language sourceLanguageName sourceLanguageVersion file! producer isOptimized flags runtimeVersion
        splitDebugFilename emissionKind enums retainedTypes globals imports macros dwoId splitDebugInlining
        debugInfoForProfiling nameTableKind rangesBaseAddress sysroot sdk""",
    "DICompositeType": f"""
        {_TYPE} tag! baseType offset elements runtimeLang enumKind vtableHolder templateParams identifier
        discriminator dataLocation associated allocated rank annotations num_extra_inhabitants specification
        bitStride""",
    "DIDerivedType": f"""
        {_TYPE} tag! baseType! offset extraData dwarfAddressSpace annotations addressSpace memorySpace""",
    "DIEnumerator": "name! value! isUnsigned",
    "DIFile": "filename! directory! checksumkind checksum source",
    "DIGenericSubrange": f"count {_BOUNDS}",
    "DIGlobalVariable": """
        name scope linkageName file line type isLocal isDefinition templateParams declaration align
        annotations memorySpace""",
    "DIGlobalVariableExpression": "var! expr!",
    "DIImportedEntity": "tag! scope! entity file line name elements",
    "DILabel": "scope! name! file! line! column isArtificial coroSuspendIdx",
    "DILexicalBlock": "scope! file line column",
    "DILexicalBlockFile": "scope! file discriminator!",
    "DILocalVariable": "scope! name arg file line type flags align annotations memorySpace",
    "DILocation": "line column scope! inlinedAt isImplicitCode atomGroup atomRank",
    "DIMacro": "type! line name! value",
    "DIMacroFile": "type line file! nodes",
    "DIModule": "scope! name! configMacros includePath apinotes file line isDecl",
    "DINamespace": "scope! name exportSymbols",
    "DIStringType": """
        tag name stringLength stringLengthExpression stringLocationExpression size align encoding""",
    "DISubprogram": """
        scope name linkageName file line type isLocal isDefinition scopeLine containingType virtuality
        virtualIndex thisAdjustment flags spFlags isOptimized unit templateParams declaration retainedNodes
        thrownTypes annotations targetFuncName keyInstructions""",
    "DISubrange": f"count {_BOUNDS}",
    "DISubrangeType": f"name file line scope size align flags baseType {_BOUNDS} bias",
    "DISubroutineType": "flags cc types!",
    "DITemplateTypeParameter": "name type! defaulted",
    "DITemplateValueParameter": "tag name type defaulted value!",
}

# What each field takes. A name with a node before it applies to that node only.
_STRINGS = frozenset(
    """
    name linkageName filename directory checksum source producer splitDebugFilename sysroot sdk identifier
    targetFuncName configMacros includePath apinotes DICompileUnit.flags DIMacro.value
    """.split()
)
_BOOLEANS = frozenset(
    """
    isOptimized isLocal isDefinition isUnsigned isImplicitCode isArtificial isDecl defaulted exportSymbols
    splitDebugInlining debugInfoForProfiling rangesBaseAddress keyInstructions
    """.split()
)
_UNSIGNED_BITS = {
    **dict.fromkeys("atomRank encoding cc DIMacro.type DIMacroFile.type".split(), 8),
    **dict.fromkeys("column arg tag language runtimeLang sourceLanguageName".split(), 16),
    **dict.fromkeys(
        """
        line scopeLine align runtimeVersion virtualIndex dwarfAddressSpace addressSpace memorySpace dataSize
        num_extra_inhabitants sourceLanguageVersion coroSuspendIdx DILexicalBlockFile.discriminator
        """.split(),
        32,
    ),
    **dict.fromkeys("size offset dwoId atomGroup".split(), 64),
    "emissionKind": 2,
    "nameTableKind": 2,
    "virtuality": 1,
    "enumKind": 1,
}
_LEAST_SIGNED = {
    **dict.fromkeys(f"{_BOUNDS} bias rank thisAdjustment".split(), -(2**63)),
    "count": -1,
    "DIEnumerator.value": -(2**127),
}
_MACRO_TYPES = frozenset(f"DW_MACINFO_{name}" for name in ("define", "undef", "start_file", "end_file"))
_WORDS = {
    "tag": dwarf.TAGS,
    "language": dwarf.LANGUAGES,
    "runtimeLang": dwarf.LANGUAGES,
    "sourceLanguageName": dwarf.LANGUAGE_NAMES,
    "encoding": dwarf.ENCODINGS,
    "cc": dwarf.CONVENTIONS,
    "emissionKind": {"NoDebug", "FullDebug", "LineTablesOnly", "DebugDirectivesOnly"},
    "nameTableKind": {"Default", "GNU", "None", "Apple"},
    "checksumkind": {"CSK_MD5", "CSK_SHA1", "CSK_SHA256"},
    "virtuality": {f"DW_VIRTUALITY_{name}" for name in ("none", "virtual", "pure_virtual")},
    "enumKind": {"DW_APPLE_ENUM_KIND_Closed", "DW_APPLE_ENUM_KIND_Open"},
    "memorySpace": {f"DW_MSPACE_LLVM_{name}" for name in ("none", "global", "constant", "group", "private")},
    "DIMacro.type": _MACRO_TYPES,
    "DIMacroFile.type": _MACRO_TYPES,
}
_FLAGS = {"flags": (dwarf.FLAGS, 30), "spFlags": (dwarf.SUBPROGRAM_FLAGS, 12)}  # Names, and bits.
_HAVE_LOCAL_SCOPES = "DILocation DILexicalBlock DILexicalBlockFile DILocalVariable DILabel".split()
_REFERENCES = {
    "scope": "a scope",
    "file": "a DIFile",
    "unit": UNIT,
    "inlinedAt": LOCATION,
    "var": "a DIGlobalVariable",
    "expr": "a DIExpression",
    "DISubprogram.type": "a DISubroutineType",
    **{f"{node}.scope": "a local scope" for node in _HAVE_LOCAL_SCOPES},
    **dict.fromkeys("type baseType containingType vtableHolder".split(), "a debug type"),
    **dict.fromkeys("macros nodes annotations".split(), TUPLE),
    **dict.fromkeys("types enums thrownTypes".split(), f"{LIST_OF}a debug type"),
    **dict.fromkeys("elements retainedTypes imports templateParams".split(), LIST_OF + _ENTITY),
    "retainedNodes": LIST_OF + _RETAINED,
    "globals": LIST_OF + GLOBAL_VARIABLE,
    **dict.fromkeys(
        f"""
        declaration entity extraData value discriminator dataLocation associated allocated specification
        bitStride stringLength stringLengthExpression stringLocationExpression size offset count rank bias
        {_BOUNDS}
        """.split(),
        ANY,
    ),
}
_NEVER_NULL = {"DICompileUnit.file", "DISubrange.count", *(f"{node}.scope" for node in _HAVE_LOCAL_SCOPES)}
_KNOWN = {*_STRINGS, *_UNSIGNED_BITS, *_LEAST_SIGNED, *_REFERENCES}

_VALUE = "a value"
_OF_VARIABLE = (_VALUE, "a DILocalVariable", "a DIExpression")
_RECORDS = {
    **dict.fromkeys(("value", "declare", "declare_value", "addr"), _OF_VARIABLE),
    "assign": (*_OF_VARIABLE, ASSIGNMENT, _VALUE, "a DIExpression"),
    "label": ("a DILabel",),
}
_HEAD = re.compile(r"(?:distinct\s*)?!(\w*)", re.ASCII)
_INTEGER = re.compile(r"-?[0-9]{1,40}")


def head(node: str) -> str:
    """`DIFile` for `!DIFile(...)`, and nothing for a tuple."""
    return found[1] if (found := _HEAD.match(node)) else ""


def fits(head: str, sort: str) -> bool:
    if sort.startswith(LIST_OF):
        return not head
    if head == "DIGlobalVariableExpression" and sort in (_ENTITY, _RETAINED):
        return sort == _RETAINED
    if sort in (_ENTITY, _RETAINED):
        return head in _NODES and head not in ("DILocation", "DIAssignID", "DIMacro", "DIMacroFile")
    return sort == ANY or head in _SORTS.get(sort, (sort.removeprefix("a "),))


def node(text: str) -> list[Need]:
    """Checks what follows `!7 = `."""
    needs: list[Need] = []
    parts = items(text)
    distinct = parts[0] == "distinct"
    _inline(parts[distinct:], needs, distinct)
    return needs


def reference(parts: list[str], sort: str, needs: list[Need]) -> None:
    """Checks a use of a node: its number, or the node itself."""
    if len(parts) == 1 and parts[0][0] == "!" and parts[0][1:].isdecimal():
        needs.append((parts[0], sort))
    elif parts and fits(head(parts[0]), sort):
        _inline(parts, needs, distinct=False)
        if sort.startswith(LIST_OF):
            needs += list_members(parts[0], sort)
    else:
        raise Malformed


def list_members(text: str, sort: str) -> list[Need]:
    """Checks that a tuple holds what a field such as `elements:` wants."""
    needs: list[Need] = []
    for member in operands(items(text)[-1]):
        if sort == NUMBERS:
            values.typed_value(member, needs)
        elif member != ["null"] and not "".join(member).startswith('!"'):  # Old IR names types by strings.
            reference(member, sort.removeprefix(LIST_OF), needs)
    return needs


def record(text: str) -> list[Need]:
    """Checks `#dbg_value(...)` and its like, or the older `call void @llvm.dbg.value(...)`."""
    needs: list[Need] = []
    parts = items(text)
    at = next(at for at, item in enumerate(parts) if item.startswith(("#dbg_", "@llvm.dbg.")))
    is_call, given = parts[at][0] == "@", operands(parts[at + 1])
    sorts = _RECORDS.get(parts[at].removeprefix("#dbg_").removeprefix("@llvm.dbg."), ())
    if not sorts or parts[at] == "#dbg_addr" or len(given) != len(sorts) + (not is_call):
        raise Malformed
    for operand, sort in zip(given, (*sorts, LOCATION), strict=False):
        if is_call and operand[:1] != ["metadata"]:
            raise Malformed
        _record_operand(operand[is_call:], sort, needs)
    return needs


def _record_operand(parts: list[str], sort: str, needs: list[Need]) -> None:
    if sort != _VALUE:
        reference(parts, sort, needs)
    elif len(parts) == 2 and parts[0] == "!DIArgList" and parts[1][0] == "(":
        for member in operands(parts[1]):
            values.typed_value(member, needs, local=True)
    elif parts and parts[0][0] == "!":
        reference(parts, TUPLE, needs)
    else:
        values.typed_value(parts, needs, local=True)


def _inline(parts: list[str], needs: list[Need], distinct: bool) -> None:
    if len(parts) == 1 and parts[0].startswith("!{"):
        for member in operands(parts[0]):
            _member(member, needs)
    elif len(parts) != 2 or parts[0][0] != "!" or parts[1][0] != "(":
        raise Malformed
    elif parts[0] == "!DIExpression":
        for operation in operands(parts[1]):
            _check_operation(operation)
    elif parts[0][1:] in _NODES:
        _specialized(parts[0][1:], operands(parts[1]), needs, distinct)
    else:
        raise Malformed(parts[0])


def _member(parts: list[str], needs: list[Need]) -> None:
    if parts == ["null"] or (len(parts) == 1 and parts[0].startswith('!"') and parts[0][-1] == '"'):
        return
    if parts and parts[0][0] == "!":
        reference(parts, ANY, needs)
    else:
        values.typed_value(parts, needs)


def _check_operation(parts: list[str]) -> None:
    if len(parts) == 2 and parts[0] in dwarf.AMD_OPERATIONS and parts[1][0] == "(":
        return
    word = spaced(parts)
    if not (word in dwarf.OPERATIONS or word in dwarf.ENCODINGS or _is_unsigned(word, 64)):
        raise Malformed(f"!DIExpression({word})")


def _is_unsigned(word: str, bits: int) -> bool:
    return bool(_INTEGER.fullmatch(word)) and word[0] != "-" and int(word) < 2**bits


@cache
def _fields(name: str) -> tuple[set[str], set[str]]:
    """All of a node's fields, and those that it requires."""
    listed = _NODES[name].split()
    return {each.rstrip("!") for each in listed}, {each[:-1] for each in listed if each[-1] == "!"}


def _specialized(name: str, written: list[list[str]], needs: list[Need], distinct: bool) -> None:
    allowed, required = _fields(name)
    given: dict[str, str] = {}
    for parts in written:
        field = "".join(parts[:1]).removesuffix(":")
        try:
            if field not in allowed or field in given or parts[0][-1] != ":":
                raise Malformed
            _field(name, field, parts[1:], needs)
        except Malformed:
            # Only the field is named, so that one from a newer LLVM does not make lines and paths count.
            needs.append(("", f"!{name}({spaced(parts)})"))
        given[field] = spaced(parts[1:])
    if missing := required - given.keys():
        raise Malformed(f"!{name} without {min(missing)}")
    if fault := _contradiction(name, given, distinct):
        raise Malformed(f"!{name} {fault}")


def _contradiction(name: str, given: dict[str, str], distinct: bool) -> str | None:
    if name == "DISubprogram" and "spFlags" in given:
        flags = given["spFlags"].split(" | ")
        has_identity = any(
            flag == "DISPFlagDefinition" or (_is_unsigned(flag, 32) and int(flag) & 8) for flag in flags
        )
    elif name == "DISubprogram":
        has_identity = given.get("isDefinition") != "false"
    else:
        has_identity = name in ("DICompileUnit", "DIAssignID")
    if has_identity and not distinct:
        return "without distinct"
    if name == "DICompileUnit" and ("language" in given) == ("sourceLanguageName" in given):
        return "without exactly one language"
    if ("checksum" in given) != ("checksumkind" in given):
        return "with half of a checksum"
    if given.get("isUnsigned") == "true" and given.get("value", "").startswith("-"):
        return "with a negative unsigned value"
    return "with an empty name" if name == "DIGlobalVariable" and given.get("name") == '""' else None


def _field(name: str, field: str, parts: list[str], needs: list[Need]) -> None:
    own = f"{name}.{field}"
    key, word = own if own in _KNOWN else field, spaced(parts)
    if key in _STRINGS:
        valid = len(parts) == 1 and word[0] == word[-1] == '"'
    elif key in _BOOLEANS:
        valid = word in ("true", "false")
    elif key in _FLAGS:
        names, bits = _FLAGS[key]
        valid = all(flag in names or _is_unsigned(flag, bits) for flag in word.split(" | "))
    elif _INTEGER.fullmatch(word) and key in _LEAST_SIGNED:
        valid = _LEAST_SIGNED[key] <= int(word) < (2**63 if key == field else 2**128)
    elif _INTEGER.fullmatch(word):
        valid = key in _UNSIGNED_BITS and _is_unsigned(word, _UNSIGNED_BITS[key])
    elif key not in _REFERENCES:
        valid = word in _WORDS.get(key, ())
    elif word == "null":
        valid = own not in _NEVER_NULL
    elif _REFERENCES[key] == ANY:
        return _member(parts, needs)
    else:
        return reference(parts, _REFERENCES[key], needs)
    if not valid:
        raise Malformed
    return None
