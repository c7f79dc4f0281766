"""A kernel's LDS variables must fit in the LDS of the arch."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Set
from typing import NamedTuple

from harness.kinds.llvm.lexer import items, unmask
from harness.llvm import archs, ir
from harness.llvm.subject import Subject, no_facts
from harness.llvm.targets.amdgpu.sizes import UnknownType, aligned, room

_APPLIES = re.compile(r"addrspace\s*\(\s*3\s*\)")
_VARIABLE = re.compile(r"\baddrspace\(3\) (?:externally_initialized )?(?:global|constant) (.*)")
_ALIGNMENT = re.compile(r", align (\d+)")
_VECTOR_ACCESS = re.compile(r"(?:load|store) (?:volatile )?(<\d+ x [^<>]*>)[^\n]*, ptr(?! addrspace\([^3])")
_WIDEST_ACCESS = 16  # Bytes, in one instruction.
_SHOWN = 4


class LdsVariable(NamedTuple):
    size: int
    alignment: int
    type_alignment: int


def lds_fits(subject: Subject) -> list[str]:
    """The LDS variables that each kernel uses, directly or through callees, fit with their padding."""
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
    callers = _callers(kernels, module, variables.keys())
    for kernel in kernels or module.functions.values():
        reached = _reached(kernel.name, module)
        shared = _allocated_together(kernel.name, callers)
        try:
            used = {
                name: _variable(variables[name], module) for name in sorted((reached | shared) & {*variables})
            }
            widest = _widest_vector(reached, module)
        except UnknownType as error:
            yield f"cannot tell how much LDS {kernel} uses: the size of the type {error} is not known."
            continue
        arch, total = kernel.arch(of_case), _packed(used.values())
        # Where the optimizer decides the layout, every variable is given the most padding that it could get.
        is_bound = bool(shared) or widest > _WIDEST_ACCESS
        if is_bound:
            total = max(total, _padded(used.values(), widest))
        if not total:
            continue
        if not (known := archs.facts(arch)):
            yield no_facts(arch, "the LDS size")
        elif total > known.lds_bytes:
            largest = sorted(used, key=lambda name: -used[name].size)
            shown = [f"{unmask(name)} {used[name].size:,}" for name in largest[:_SHOWN]]
            if len(largest) > _SHOWN:
                shown.append("...")
            needed = f"up to {total:,}" if is_bound else f"{total:,}"
            yield (
                f"{kernel} needs {needed} bytes of LDS, but {arch} has {known.lds_bytes:,} "
                f"({', '.join(shown)}). Use less, or refuse the case."
            )


def _callers(kernels: list[ir.IrFunction], module: ir.IrModule, variables: Set[str]) -> dict[str, set[str]]:
    """Maps each variable that several kernels use through other functions to those kernels."""
    found = defaultdict[str, set[str]](set)
    for kernel in kernels if len(kernels) > 1 else ():
        for name in _reached(kernel.name, module) - {kernel.name}:
            for variable in module.functions[name].references & variables if name in module.functions else ():
                found[variable].add(kernel.name)
    return {variable: reaching for variable, reaching in found.items() if len(reaching) > 1}


def _allocated_together(kernel: str, callers: dict[str, set[str]]) -> set[str]:
    """The variables that LLVM may give `kernel` in the one block that it shares with other kernels.

    LLVM picks one variable for that block, and adds each whose kernels are among that variable's. So a
    kernel can be charged for a variable that it never reaches.
    """
    groups = {frozenset(reaching) for reaching in callers.values() if kernel in reaching}
    return {variable for variable, reaching in callers.items() if any(reaching <= group for group in groups)}


def _widest_vector(reached: set[str], module: ir.IrModule) -> int:
    """The optimizer may align a variable as the widest vector that is loaded from it or stored to it."""
    bodies = (module.functions[name].body for name in reached if name in module.functions)
    types = {found for body in bodies for found in _VECTOR_ACCESS.findall(body)}
    return max((room([vector], module.named).alignment for vector in types), default=1)


def _reached(start: str, module: ir.IrModule) -> set[str]:
    found, waiting = set(), [start]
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


def _variable(text: str, module: ir.IrModule) -> LdsVariable:
    size, natural = room(items(text), module.named)
    written = _ALIGNMENT.search(text)
    # LLVM raises the alignment to that of the widest access that could be used, 16 bytes at most.
    raised = min(_WIDEST_ACCESS, 1 << max(0, size - 1).bit_length())
    return LdsVariable(size, max(int(written[1]) if written else natural, raised), natural)


def _packed(variables: Collection[LdsVariable]) -> int:
    """As LLVM lays them out in one struct: next comes whatever needs least padding, most aligned first.

    LLVM plans the padding by each variable's own alignment. The struct then aligns each by its type as well,
    so a `<16 x float>` with `align 16` can lie further on than planned.
    """
    waiting = sorted((v for v in variables if v.size), key=lambda v: (-v.alignment, -v.size))
    planned = end = 0
    while waiting:
        chosen = min(waiting, key=lambda v: aligned(planned, v.alignment))
        waiting.remove(chosen)
        padding = aligned(planned, chosen.alignment) - planned
        planned += padding + chosen.size
        end = aligned(end + padding, chosen.type_alignment) + chosen.size
    # LDS that is sized at launch has the size 0, and starts after the rest.
    return aligned(end, max((v.type_alignment if v.size else v.alignment for v in variables), default=1))


def _padded(variables: Collection[LdsVariable], widest: int) -> int:
    most = max([widest, *(max(v.alignment, v.type_alignment) for v in variables)])
    # After a variable that lies further on than planned, the planned padding may be wasted.
    wasted = most if any(v.alignment < v.type_alignment for v in variables) else 0
    return sum(aligned(v.size, most) + wasted for v in variables) - wasted
