"""Reduces each module to what counts, and prints that as IR. docs/canonical-form.md has the rules."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

from harness.kinds.llvm import attributes, functions, metadata
from harness.kinds.llvm.lexer import NAME, conceal, items, mask, spaced, spelled, unmask
from harness.kinds.llvm.memo import memo
from harness.kinds.llvm.modules import LONGEST_LINE, Entity, WrittenModule, split

SEPARATOR = 'source_filename = ""\n'
"""Starts each of several modules, so that canonical text splits as its input did."""

# These name a block of any function, so they wait until every function is renamed.
# A pattern for each word, since `re` is quick to find only a fixed beginning.
_BLOCK_USES = {
    word: re.compile(rf"({word}{opening}\s*@{NAME}\s*,\s*)(%{NAME})", re.ASCII)
    for word, opening in (("blockaddress", r"\s*\("), ("uselistorder_bb", ""))
}
_WAITING_BLOCK_USE = re.compile(
    rf'(@(?:(?<=blockaddress\(@)|(?<=uselistorder_bb @)){NAME}), "\0(\w*)"', re.ASCII
)
_INTRINSIC = re.compile(r"@llvm\.[-a-zA-Z0-9_$.]*+", re.ASCII)


@dataclass(frozen=True)
class Module:
    """What counts in a module, still masked and with the input's node numbers."""

    text: str  # Attributes stand in it as `attributes.SITE`.
    local_names: dict[str, dict[str, str]]  # By function: written name to positional name.
    sites: dict[str, tuple[str, ...]] = field(default_factory=dict)
    nodes: dict[str, str] = field(default_factory=dict)


def canonical(text: str) -> str:
    printed = [_printed(module) for module in parse(text)]
    return unmask("".join(SEPARATOR * (len(printed) > 1) + module for module in printed))


@lru_cache(maxsize=2)  # Both sides of a comparison are hashed, and then outlined.
def parse(text: str) -> list[Module]:
    masked = mask(text)
    uses = [use for word, use in _BLOCK_USES.items() if word in masked]
    for use in uses:
        masked = use.sub(lambda m: m[1] + conceal(spelled(m[2])), masked)
    try:
        modules = [_reduced(source) for source in split(masked)]
    except LookupError:
        # A number has no one meaning here, so none is changed and nothing numbered is dropped.
        modules = [_verbatim(source) for source in split(masked, verbatim=True)]
    return list(map(_with_blocks, modules)) if uses else modules


def _reduced(source: WrittenModule) -> Module:
    entities, local_names = _normal(source)
    in_order, declarations, lists = [], [], []
    for entity in entities:
        if entity.keyword == "declare" and not entity.name[1:].isdigit():  # `@0` must keep its place.
            declarations.append(entity)
        elif entity.keyword != "list":
            in_order.append(entity.text)
        elif entity.name == "!llvm.module.flags":
            flags = metadata.without_debug_flags(entity.text, source.numbered)
            lists += [entity._replace(text=flags)] if flags != "!{}" else []
        elif entity.name not in metadata.DEBUG_LISTS:
            lists.append(entity)
    declarations.sort()
    named = [f"{entity.name} = {entity.text}" for entity in sorted(lists, key=lambda entity: entity.name)]

    # A declaration that may be dropped names no node, so it has no say in what is reached.
    twice = {one.name for one, other in pairwise(declarations) if one.name == other.name}  # LLVM refuses it.
    optional = {entity.name for entity in filter(_only_if_used, declarations)} - twice
    rest = "\n".join([entity.text for entity in declarations if entity.name not in optional] + named)
    code, nodes = metadata.reached("\n".join(in_order), rest, source.numbered)
    unused = optional.difference(_INTRINSIC.findall("\n".join([code, rest, *nodes.values()])))
    kept = [entity.text for entity in declarations if entity.name not in unused]
    text = "\n".join([code] * bool(in_order) + kept + named)
    if units := [name for name, node in nodes.items() if node.startswith("distinct !DICompileUnit")]:
        text += f"\n!llvm.dbg.cu = !{{{', '.join(units)}}}"  # The verifier wants each one listed.

    return Module(text, local_names, attributes.sites(text, source.numbered), nodes)


def _verbatim(source: WrittenModule) -> Module:
    entities, local_names = _normal(source)
    text = "\n".join(f"{e.name} = {e.text}" if e.keyword == "list" else e.text for e in entities)
    return Module(attributes.SITE.sub(r" \1", text), local_names)


def _normal(source: WrittenModule) -> tuple[list[Entity], dict[str, dict[str, str]]]:
    """Each entity evenly spaced, without debug attachments, and with its locals renamed."""
    types = {entity.name for entity in source.entities if entity.keyword == "%"}
    entities, local_names = [], {}
    for entity in source.entities:
        if entity.keyword == "define":
            name, text, local_names[name] = functions.definition(entity.text, entity.body, types)
            entities.append(Entity("define", name, text))
        else:
            entities.append(_remembered(entity) if len(entity.text) < LONGEST_LINE else _bodiless(entity))
    return entities, local_names


def _bodiless(entity: Entity) -> Entity:
    if entity.keyword == "declare":
        name, parts = functions.header(entity.text, None)
    else:
        name, parts = entity.name, items(entity.text)
    return Entity(entity.keyword, name, spaced(_global(parts) if entity.keyword == "@" else parts))


_remembered = memo(4096)(_bodiless)


def _global(parts: list[str]) -> list[str]:
    parts = metadata.without_debug(parts)
    for at, item in enumerate(parts):
        is_key = item[0] == '"' and parts[at - 1] not in ("section", "partition", "code_model")
        if is_key or attributes.is_reference(item):
            return attributes.mark(parts, at)
    return parts


@memo(2048)
def _only_if_used(declaration: Entity) -> bool:
    """An intrinsic's declaration, with nothing unknown after it that would be dropped too."""
    if not declaration.name.startswith("@llvm."):
        return False
    parts = items(attributes.SITE.sub("", declaration.text))
    rest = parts[parts.index(declaration.name) + 2 :]
    known = all(item.endswith("unnamed_addr") or item == "addrspace" or item[0] == "(" for item in rest)
    return known and "!" not in declaration.text


def _with_blocks(module: Module) -> Module:
    def block(use: re.Match[str]) -> str:
        name = bytes.fromhex(use[2]).decode(errors="surrogateescape")
        return f"{use[1]}, {module.local_names.get(use[1], {}).get(name) or functions.foreign(name)}"

    nodes = {name: _WAITING_BLOCK_USE.sub(block, node) for name, node in module.nodes.items()}
    return replace(module, text=_WAITING_BLOCK_USE.sub(block, module.text), nodes=nodes)


def _printed(module: Module) -> str:
    groups = {group: f" #{n}" for n, group in enumerate(dict.fromkeys(filter(None, module.sites.values())))}
    at_site = {site: groups.get(group, "") for site, group in module.sites.items()}
    lines = [attributes.filled(module.text, at_site) if at_site else module.text] if module.text else []
    lines += [f"attributes{number} = {{ {' '.join(group)} }}" for group, number in groups.items()]
    lines += [f"{name} = {node}" for name, node in module.nodes.items()]
    return metadata.renumbered("\n".join([*lines, ""]), module.nodes)
