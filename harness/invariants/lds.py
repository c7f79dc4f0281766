"""A kernel's LDS variables must fit in the LDS of the arch."""

import re
from collections.abc import Iterable, Iterator

from harness.invariants import ir
from harness.invariants.sizes import Room, UnknownType, aligned, room
from harness.invariants.subject import Subject, no_facts
from harness.kinds.llvm.lexer import items, unmask
from harness.llvm import archs

_APPLIES = re.compile(r"addrspace\s*\(\s*3\s*\)")
_VARIABLE = re.compile(r"\baddrspace\(3\) (?:externally_initialized )?(?:global|constant) (.*)")
_ALIGNMENT = re.compile(r", align (\d+)")
_SHOWN = 4


def lds_fits(subject: Subject) -> list[str]:
    """The LDS variables that each kernel reaches, itself or through callees, fit with their padding."""
    if subject.kind != "llvm" or not _APPLIES.search(subject.text):
        return []
    found = (message for module in ir.modules(subject.text) for message in _check(module, subject.case.arch))
    return list(dict.fromkeys(found))


def _check(module: ir.Module, of_case: str) -> Iterator[str]:
    variables = {name: found[1] for name, text in module.named.items() if (found := _VARIABLE.search(text))}
    if not variables:
        return
    # A library has no kernel, but whichever kernel calls one of its functions needs at least as much.
    kernels = [function for function in module.functions.values() if function.is_kernel]
    for kernel in kernels or module.functions.values():
        try:
            rooms = {
                name: _room(variables[name], module)
                for name in sorted(_reached(kernel, module) & {*variables})
            }
        except UnknownType as error:
            yield f"cannot tell how much LDS {kernel} uses: the size of the type {error} is not known."
            continue
        arch, total = kernel.arch(of_case), _packed(rooms.values())
        if not total:
            continue
        if not (known := archs.facts(arch)):
            yield no_facts(arch, "the LDS size")
        elif total > known.lds_bytes:
            largest = sorted(rooms, key=lambda name: -rooms[name].size)
            shown = [f"{unmask(name)} {rooms[name].size:,}" for name in largest[:_SHOWN]]
            yield (
                f"{kernel} needs {total:,} bytes of LDS, but {arch} has {known.lds_bytes:,} "
                f"({', '.join(shown + ['...'] * (len(largest) > _SHOWN))}). Use less, or refuse the case."
            )


def _reached(kernel: ir.Function, module: ir.Module) -> set[str]:
    found, waiting = set(), [kernel.name]
    while waiting:
        if (name := waiting.pop()) in found:
            continue
        found.add(name)
        if function := module.functions.get(name):
            waiting += function.references
            if function.calls_indirectly:
                waiting += _address_taken(module)
        else:
            waiting += ir.GLOBAL.findall(module.named.get(name, ""))
    return found


def _address_taken(module: ir.Module) -> set[str]:
    """The functions that an indirect call may reach."""
    texts = [function.body for function in module.functions.values()]
    texts += [text for name, text in module.named.items() if not name.startswith("@llvm.")]
    names = {m[0] for text in texts for m in ir.GLOBAL.finditer(text) if not text.startswith("(", m.end())}
    return {name for name in names if name in module.functions and not module.functions[name].is_kernel}


def _room(variable: str, module: ir.Module) -> Room:
    size, natural = room(items(variable), module.named)
    written = _ALIGNMENT.search(variable)
    # LLVM raises the alignment to that of the widest access that could be used, 16 bytes at most.
    raised = min(16, 1 << max(0, size - 1).bit_length())
    return Room(size, max(int(written[1]) if written else natural, raised))


def _packed(rooms: Iterable[Room]) -> int:
    """As LLVM lays them out: next comes whatever needs the least padding, the most aligned first."""
    waiting = sorted((room for room in rooms if room.size), key=lambda room: (-room.alignment, -room.size))
    end = 0
    while waiting:
        chosen = min(waiting, key=lambda room: aligned(end, room.alignment))
        waiting.remove(chosen)
        end = aligned(end, chosen.alignment) + chosen.size
    return end
