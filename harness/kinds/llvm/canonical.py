"""Drops all that is cosmetic from each module, and prints the rest. docs/canonical-form.md has the rules."""

import re
from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count, pairwise

from harness.kinds.llvm import attributes, bodies, consistency, debug, doubts, metadata
from harness.kinds.llvm.doubts import Definitions, Dropped
from harness.kinds.llvm.grammar import Malformed, Need, intrinsics, nodes, values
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
_GROUP_NAME = re.compile(r"#\d+")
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
    return unmask("".join(SEPARATOR + module for module in printed) if printed[1:] else "".join(printed))


@lru_cache(maxsize=2)  # Both sides of a comparison are hashed, and then outlined.
def parse(text: str) -> list[Module]:
    masked = mask(text)
    uses = [use for word, use in _BLOCK_USES.items() if word in masked]
    for use in uses:
        masked = use.sub(lambda m: m[1] + conceal(spelled(m[2])), masked)
    # LLVM takes neither for a space, though `re` does.
    odd = ["a form feed or vertical tab stands between tokens"] if "\f" in masked or "\v" in masked else []
    try:
        modules = [_reduced(_Normal(source, odd)) for source in split(masked)]
    except LookupError:
        # A node's or group's number is missing or ambiguous, so all numbered things stay as written.
        modules = [_verbatim(_Normal(source, odd)) for source in split(masked, verbatim=True)]
    return list(map(_with_blocks, modules)) if uses else modules


class _Normal:
    """A module's entities evenly spaced, without debug attachments or records, and with locals renamed."""

    def __init__(self, source: WrittenModule, doubted: list[str]) -> None:
        self.written, self.numbered, self.dropped = source.entities, source.numbered, Dropped()
        self.entities: list[Entity] = []
        self.local_names: dict[str, dict[str, str]] = {}
        for sentence in doubted if source.entities else ["a module holds nothing after its header"]:
            self.dropped.doubt(sentence)
        if max(map(len, self.numbered), default=0) > len("!4294967295"):
            self.dropped.doubt("a node or group has too large a number")
        types = {each.name: each.text.partition("=")[2] for each in source.entities if each.keyword == "%"}
        for entity in source.entities:
            if entity.keyword == "define":
                name, text, renamed = bodies.definition(entity.text, entity.body, types, self.dropped)
                self.entities.append(Entity("define", name, text))
                self.local_names[name] = renamed
                continue
            if "!" in entity.text and entity.keyword in ("declare", "@"):
                lifted = self.dropped.on_globals if entity.keyword == "@" else self.dropped.on_functions
                entity = entity._replace(text=debug.lift_attachments(entity.text, lifted))
            self.entities.append(
                _remembered(entity) if len(entity.text) < LONGEST_LINE else _bodiless(entity)
            )

    def add(self, node: str) -> str:
        """Gives a node of our own a number that no compiler reaches."""
        name = next(
            f"!{n}" for n in count(4_000_000_000 + len(self.numbered)) if f"!{n}" not in self.numbered
        )
        self.numbered[name] = node
        return name

    def doubts(self, kept: Container[str]) -> list[str]:
        """Adds a node for each doubt about the module, and returns their names."""
        defined = Definitions(self.numbered, {entity.name: entity.text for entity in self.entities})
        return list(map(self.add, doubts.found(self.dropped, kept, defined)))


def _reduced(source: _Normal) -> Module:
    in_order, declarations, lists = [], [], []
    for entity in source.entities:
        if entity.keyword == "declare" and not entity.name[1:].isdigit():  # `@0` must keep its place.
            declarations.append(entity)
        elif entity.keyword != "list":
            in_order.append(entity.text)
        elif not _is_debug_list(entity, source):
            lists.append(entity)
    declarations.sort()
    written = "\n".join(in_order)
    if not (declarations or lists or source.numbered or source.dropped or "!" in written or "#" in written):
        return Module(written, source.local_names)  # All that follows is about these.
    optional = _optional(declarations, source)
    needed = [entity.text for entity in declarations if entity.name not in optional]

    # A declaration that may be dropped names no node, so it has no say in what is reached.
    named = _named(lists, source, keep_version=False)
    code, kept = metadata.reached(written, "\n".join(needed + named), source.numbered)
    levels = debug.levels_that_count(code, source.numbered) if _has_version(lists, source) else []
    if levels or any("!DI" in node for node in kept.values()):
        named = _named(lists, source, keep_version=True)  # Without it LLVM would strip the debug nodes.
        code, kept = metadata.reached(written, "\n".join(needed + named), source.numbered)

    unused = optional.keys() - _INTRINSIC.findall("\n".join([code, *needed, *named, *kept.values()]))
    source.dropped.needs.update(*map(optional.__getitem__, unused))
    declared = [entity.text for entity in declarations if entity.name not in unused]
    text = "\n".join([code, *declared] if in_order else declared)
    sites = attributes.sites("\n".join([text, *named]), source.numbered)

    groups = _GROUP_NAME.findall("".join(source.numbered))
    unused_sites = [
        site for e in declarations if e.name in unused for site in attributes.SITE.findall(e.text)
    ]
    for doubt in doubts.of_attributes(sites, unused_sites, map(source.numbered.__getitem__, groups)):
        source.dropped.doubt(doubt)
    for doubt in consistency.doubts(source.written, source.numbered, kept) if levels else ():
        source.dropped.doubt(doubt)
    if doubted := source.doubts(kept):
        lists.append(Entity("list", doubts.LIST, _listed(doubted)))
        named = _named(lists, source, keep_version=bool(levels) or any("!DI" in n for n in kept.values()))
        kept = metadata.reached(written, "\n".join(needed + named), source.numbered)[1]

    kept |= {source.add(unit): unit for unit in map(debug.empty_unit, levels)}
    if units := [name for name, node in kept.items() if node.startswith("distinct !DICompileUnit")]:
        named.append(f"!llvm.dbg.cu = {_listed(units)}")  # The verifier wants each one listed.
    return Module("\n".join([text, *named] if text else named), source.local_names, sites, kept)


def _listed(names: list[str]) -> str:
    return f"!{{{', '.join(names)}}}"


def _is_debug_list(entity: Entity, source: _Normal) -> bool:
    """Whether it is a well-formed `!llvm.dbg.cu` or `!llvm.ident`, and so may be dropped."""
    if entity.name not in ("!llvm.dbg.cu", "!llvm.ident") or (names := metadata.members(entity.text)) is None:
        return False
    if entity.name == "!llvm.ident":
        return all(metadata.is_identification(source.numbered.get(name, "")) for name in names)
    source.dropped.needs.update((name, nodes.UNIT) for name in names)
    return True


def _debug_flags(entity: Entity, source: _Normal) -> dict[str, str]:
    """The module flags in a list that only describe debug information: each node, with the flag's name."""
    names = metadata.members(entity.text) if entity.name == "!llvm.module.flags" else None
    found = [(name, flag) for name in names or () if (flag := metadata.debug_flag(source.numbered[name]))]
    return dict(found) if len({flag for _, flag in found}) == len(found) else {}  # LLVM refuses a repeat.


def _has_version(lists: list[Entity], source: _Normal) -> bool:
    return any(metadata.VERSION_FLAG in _debug_flags(entity, source).values() for entity in lists)


def _named(lists: list[Entity], source: _Normal, *, keep_version: bool) -> list[str]:
    """The lines of named metadata, in order and without the flags of debug information."""
    lines = []
    for entity in sorted(lists, key=lambda entity: entity.name):
        text, flags = entity.text, _debug_flags(entity, source)
        if flags:
            gone = {
                name for name, flag in flags.items() if not (keep_version and flag == metadata.VERSION_FLAG)
            }
            text = _listed([name for name in metadata.members(text) or () if name not in gone])
        if text != "!{}" or entity.name != "!llvm.module.flags":
            lines.append(f"{entity.name} = {text}")
    return lines


def _optional(declarations: list[Entity], source: _Normal) -> dict[str, tuple[Need, ...]]:
    """The declarations that count only if they are used, with what each needs of the module."""
    taken = {one.name for one, other in pairwise(declarations) if one.name == other.name}
    taken.update(entity.name for entity in source.entities if entity.keyword != "declare")
    found = ((entity.name, _intrinsic_needs(entity)) for entity in declarations if entity.name not in taken)
    return {name: needs for name, needs in found if needs is not None}


@memo(2048)
def _intrinsic_needs(declaration: Entity) -> tuple[Need, ...] | None:
    """None unless it is a well-formed declaration of a known intrinsic, with that intrinsic's signature."""
    if not declaration.name.startswith("@llvm."):
        return None
    needs: list[Need] = []
    try:
        declared = values.declaration(
            items(attributes.SITE.sub("", declaration.text)), declaration.name, needs
        )
    except (Malformed, RecursionError):
        return None
    return tuple(needs) if intrinsics.is_known(declaration.name, declared) else None


def _verbatim(source: _Normal) -> Module:
    lines = [f"{e.name} = {e.text}" if e.keyword == "list" else e.text for e in source.entities]
    if doubted := source.doubts(source.numbered):
        lines += [f"{doubts.LIST} = {_listed(doubted)}", *(f"{n} = {source.numbered[n]}" for n in doubted)]
    return Module(attributes.SITE.sub(r" \1", "\n".join(lines)), source.local_names)


def _bodiless(entity: Entity) -> Entity:
    if entity.keyword == "declare":
        name, parts = bodies.header(entity.text, bodies.Locals({}))
    else:
        name, parts = entity.name, items(entity.text)
    return Entity(entity.keyword, name, spaced(_global(parts) if entity.keyword == "@" else parts))


_remembered = memo(4096)(_bodiless)


def _global(parts: list[str]) -> list[str]:
    parts = debug.without_trailing(parts)
    for at, item in enumerate(parts):
        is_key = item[0] == '"' and parts[at - 1] not in ("section", "partition", "code_model")
        if is_key or attributes.is_reference(item):
            return attributes.mark(parts, at)
    return parts


def _with_blocks(module: Module) -> Module:
    def block(use: re.Match[str]) -> str:
        name = bytes.fromhex(use[2]).decode(errors="surrogateescape")
        return f"{use[1]}, {module.local_names.get(use[1], {}).get(name) or bodies.foreign(name)}"

    nodes = {name: _WAITING_BLOCK_USE.sub(block, node) for name, node in module.nodes.items()}
    return replace(module, text=_WAITING_BLOCK_USE.sub(block, module.text), nodes=nodes)


def _printed(module: Module) -> str:
    groups = {group: f" #{n}" for n, group in enumerate(dict.fromkeys(filter(None, module.sites.values())))}
    at_site = {site: groups.get(group, "") for site, group in module.sites.items()}
    lines = [attributes.filled(module.text, at_site) if at_site else module.text] if module.text else []
    lines += [f"attributes{number} = {{ {' '.join(group)} }}" for group, number in groups.items()]
    lines += [f"{name} = {node}" for name, node in module.nodes.items()]
    return metadata.renumbered("\n".join([*lines, ""]), module.nodes)
