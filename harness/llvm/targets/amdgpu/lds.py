"""A kernel's LDS variables must fit in the LDS of the arch."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.kinds.llvm.lexer import items, unmask
from harness.llvm import archs, ir
from harness.llvm.subject import Subject, no_facts
from harness.llvm.targets.amdgpu.sizes import UnknownType, aligned, room

_APPLIES = re.compile(r"addrspace\s*\(\s*3\s*\)")
_VARIABLE = re.compile(r"\baddrspace\(3\) (?:externally_initialized )?(?:global|constant) (.*)")
_ALIGNMENT = re.compile(r", align (\d+)")
_SHOWN = 4


class Variable(NamedTuple):
    size: int
    alignment: int
    type_alignment: int


def lds_fits(subject: Subject) -> list[str]:
    """The LDS variables that each kernel reaches, itself or through callees, fit with their padding."""
    if subject.kind != "llvm" or not _APPLIES.search(subject.text):
        return []
    found = (message for module in ir.modules(subject.text) for message in _check(module, subject.case.arch))
    return list(dict.fromkeys(found))


def _check(module: ir.IrModule, of_case: str) -> Iterator[str]:
    variables = {name: found[1] for name, text in module.named.items() if (found := _VARIABLE.search(text))}
    if not variables:
        return
    # A library has no kernel, but whichever kernel calls one of its functions needs at least as much.
    kernels = [function for function in module.functions.values() if function.is_kernel]
    for kernel in kernels or module.functions.values():
        try:
            used = {
                name: _variable(variables[name], module)
                for name in sorted(_reached(kernel, module) & {*variables})
            }
        except UnknownType as error:
            yield f"cannot tell how much LDS {kernel} uses: the size of the type {error} is not known."
            continue
        arch, total = kernel.arch(of_case), _packed(used.values())
        if not total:
            continue
        if not (known := archs.facts(arch)):
            yield no_facts(arch, "the LDS size")
        elif total > known.lds_bytes:
            largest = sorted(used, key=lambda name: -used[name].size)
            shown = [f"{unmask(name)} {used[name].size:,}" for name in largest[:_SHOWN]]
            yield (
                f"{kernel} needs {total:,} bytes of LDS, but {arch} has {known.lds_bytes:,} "
                f"({', '.join(shown + ['...'] * (len(largest) > _SHOWN))}). Use less, or refuse the case."
            )


def _reached(kernel: ir.IrFunction, module: ir.IrModule) -> set[str]:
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


def _address_taken(module: ir.IrModule) -> set[str]:
    """The functions that an indirect call may reach."""
    texts = [function.body for function in module.functions.values()]
    texts += [text for name, text in module.named.items() if not name.startswith("@llvm.")]
    names = {m[0] for text in texts for m in ir.GLOBAL.finditer(text) if not text.startswith("(", m.end())}
    return {name for name in names if name in module.functions and not module.functions[name].is_kernel}


def _variable(text: str, module: ir.IrModule) -> Variable:
    size, natural = room(items(text), module.named)
    written = _ALIGNMENT.search(text)
    # LLVM raises the alignment to that of the widest access that could be used, 16 bytes at most.
    raised = min(16, 1 << max(0, size - 1).bit_length())
    return Variable(size, max(int(written[1]) if written else natural, raised), natural)


def _packed(variables: Iterable[Variable]) -> int:
    """As LLVM lays them out in one struct: next comes whatever needs least padding, most aligned first."""
    waiting = sorted((v for v in variables if v.size), key=lambda v: (-v.alignment, -v.size))
    end, of_struct = 0, max((v.type_alignment for v in waiting), default=1)
    while waiting:
        chosen = min(waiting, key=lambda v: aligned(end, v.alignment))
        waiting.remove(chosen)
        end = aligned(end, chosen.alignment) + chosen.size
    return aligned(end, of_struct)
