"""Function attributes: wherever they are written, and in whatever order, they are one set."""

import re
from functools import lru_cache

from harness.kinds.llvm.lexer import items, spaced, string_value, unmask
from harness.kinds.llvm.memo import memo

SITE = re.compile(r" #\{(.*?)\}#")
"""What `mark` leaves where attributes stood. Spaced tokens can never spell it."""

# An inline word that is not listed here ends the set. It stays in the text, so a change to it counts.
_KEYWORDS = frozenset(
    """
    alignstack allockind allocsize alwaysinline argmemonly builtin cold convergent coro_elide_safe
    coro_only_destroy_when_complete denormal_fpenv disable_sanitizer_instrumentation flatten
    fn_ret_thunk_extern hot hybrid_patchable inaccessiblemem_or_argmemonly inaccessiblememonly inlinehint
    jumptable memory minsize mustprogress naked nobuiltin nocallback nocf_check nocreateundeforpoison
    nodivergencesource noduplicate nofree noimplicitfloat noinline noipa nomerge nonlazybind nooutline
    noprofile norecurse noredzone noreturn nosanitize_bounds nosanitize_coverage nosync nounwind
    null_pointer_is_valid optdebug optforfuzzing optnone optsize preallocated presplitcoroutine readnone
    readonly returns_twice safestack sanitize_address sanitize_alloc_token sanitize_hwaddress
    sanitize_memory sanitize_memtag sanitize_numerical_stability sanitize_realtime
    sanitize_realtime_blocking sanitize_thread sanitize_type shadowcallstack skipprofile speculatable
    speculative_load_hardening ssp sspreq sspstrong strictfp uwtable vscale_range willreturn writeonly
    """.split()
)
_MEMORY = re.compile(r"read(none|only)$|writeonly$|inaccessiblemem|argmemonly$|memory\(")
# With no space before it, since `re` finds a rare first character much sooner.
_SITE_OR_STRAY = re.compile(r"#(?:\{(.*?)\}#|\d)")
_ACCESS = "(?:none|read|write|readwrite)"
_PLACE = rf"(?:argmem|inaccessiblemem|errnomem|target_mem[01]?): {_ACCESS}"
_MODE = "(?:ieee|preservesign|positivezero|dynamic)"
_DENORMAL = rf"(?:float: )?{_MODE}(?: \| {_MODE})?"
_ALLOCATION = "(?:alloc|realloc|free|uninitialized|zeroed|aligned)"
_ARGUMENTS = {
    "align": r"=(?:1|2|4|8|16|32|64|128|256|512|1024|2048|4096)",
    "alignstack": r"=(?:1|2|4|8|16|32|64|128|256)",
    "allockind": rf'\("{_ALLOCATION}(?:,{_ALLOCATION})*"\)',
    "allocsize": r"\((\d{1,9})(?:, (?!\1\))\d{1,9})?\)",
    "denormal_fpenv": rf"\({_DENORMAL}(?:, {_DENORMAL})?\)",
    "memory": rf"\((?:{_ACCESS}|{_PLACE})(?:, {_PLACE})*\)",
    "preallocated": r"\(\w+\)",
    "uwtable": r"(?:\(a?sync\))?",
    "vscale_range": r"\(\d{1,9}(?:, \d{1,9})?\)",
}
_STRING_ATTRIBUTE = re.compile(r'"[^"]*"(?:="[^"]*")?')
_KEY = re.compile(r'"[^"]*"|[^=( ]*')


def is_reference(item: str) -> bool:
    return item[0] == "#" and item[1:].isdigit()


def mark(statement: list[str], start: int) -> list[str]:
    """Returns `statement` with the attributes from `start` on folded into one item, called a site."""
    end = start
    while end < len(statement):
        item = statement[end]
        argument = end > start and (item[0] == "(" or item == "=")
        if not (argument or item in _KEYWORDS or item[0] == '"' or is_reference(item)):
            break
        end += 1
    if end == start:
        return statement
    return [*statement[:start], f"#{{{spaced(statement[start:end])}}}#", *statement[end:]]


@memo(4096)
def _listed(text: str) -> tuple[str, ...]:
    found: list[str] = []
    for item in items(text):
        if found and (item[0] in "(=" or found[-1][-1] == "="):
            found[-1] += item
        elif found and item.isdigit():
            found[-1] += " " + item
        else:
            found.append(item)
    # The one attribute that is spelt differently inside a group.
    return tuple(f"alignstack={a[11:-1]}" if a.startswith("alignstack(") else a for a in found)


@memo(4096)
def odd_inline(site: str) -> tuple[str, ...]:
    """Returns the inline attributes that LLVM may reject."""
    return tuple(a for a in _listed(site) if not (is_reference(a) or _is_well_formed(a)))


@memo(4096)
def odd_in_group(group: str) -> tuple[str, ...]:
    odd = [attribute for attribute in _listed(group) if not _is_well_formed(attribute)]
    if not _listed(group) or re.search(r"alignstack\s*\(", group):  # Its spelling outside a group.
        odd.append(f"attributes {{{spaced(items(group))}}}")
    return tuple(odd)


def _is_well_formed(attribute: str) -> bool:
    name = _KEY.findall(attribute)[0]
    if name in _ARGUMENTS:
        return bool(re.fullmatch(_ARGUMENTS[name], unmask(attribute[len(name) :]), re.ASCII))
    return attribute in _KEYWORDS or bool(_STRING_ATTRIBUTE.fullmatch(attribute))


def key(attribute: str) -> tuple[bool, bytes]:
    name = _KEY.findall(attribute)[0]
    return (True, string_value(name)) if name[:1] == '"' else (False, name.encode(errors="surrogateescape"))


def sites(text: str, groups: dict[str, str]) -> dict[str, tuple[str, ...]]:
    """Returns the sorted attributes of each site. Raises LookupError if a site is ambiguous."""
    found = dict.fromkeys(_SITE_OR_STRAY.findall(text))
    if "" in found:
        raise LookupError("a group is used in syntax that is not understood")
    return {site: _merged(site, groups) for site in found}


def filled(text: str, at_site: dict[str, str]) -> str:
    """Replaces each site in `text`, and the space before it, by its entry in `at_site`."""
    parts = _SITE_OR_STRAY.split(text)
    parts[:-1:2] = [part[:-1] for part in parts[:-1:2]]
    parts[1::2] = map(at_site.__getitem__, parts[1::2])
    return "".join(parts)


def _merged(site: str, groups: dict[str, str]) -> tuple[str, ...]:
    inline, references = _written(site)
    # As in LLVM's parser, a group overrides what is written inline.
    return _union(inline, *map(_listed, map(groups.__getitem__, references)))


@memo(4096)
def _written(site: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    listed = _listed(site)
    return tuple(a for a in listed if not is_reference(a)), tuple(filter(is_reference, listed))


@lru_cache(maxsize=4096)
def _union(*sources: tuple[str, ...]) -> tuple[str, ...]:
    if any("!" in attribute for source in sources for attribute in source):
        raise LookupError("an attribute names a node")
    # Old memory keywords combine within one list. Those of a later list replace the earlier ones.
    effects = {frozenset(filter(_MEMORY.match, source)) for source in sources} - {frozenset()}
    if len(effects) > 1 and any(not a.startswith("memory(") for found in effects for a in found):
        raise LookupError("memory effects come from several lists")
    by_key = {key(attribute): attribute for source in sources for attribute in source}
    return tuple(by_key[name] for name in sorted(by_key))
