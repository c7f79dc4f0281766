"""Mode attributes that keep a callee out of line, which turns `global_*` accesses into `flat_*`."""

from collections.abc import Iterator

from harness.llvm import archs, ir
from harness.llvm.subject import Subject, no_facts

_MODES = ("amdgpu-ieee", "amdgpu-dx10-clamp")


def mode_attributes_agree(subject: Subject) -> list[str]:
    """A function and those that it calls have the same `amdgpu-ieee` and `amdgpu-dx10-clamp`."""
    known = archs.facts(subject.case.arch)
    if subject.kind != "llvm" or (known and not known.has_mode_bits):
        return []
    if not any(mode in subject.text for mode in _MODES):
        return []
    found = (message for module in ir.modules(subject.text) for message in _check(module, subject.case.arch))
    return list(dict.fromkeys(found))


def _check(module: ir.IrModule, of_case: str) -> Iterator[str]:
    called = {call.callee for function in module.functions.values() for call in function.calls}
    for caller in module.functions.values():
        if "alwaysinline" in caller.attributes and caller.name in called:
            continue  # Its calls are judged in the functions that it is inlined into.
        arch = caller.arch(of_case)
        known = archs.facts(arch)
        for callee in _left_to_the_inliner(caller, module):
            for mode in _MODES:
                if _is_on(caller, mode) == _is_on(callee, mode):
                    continue
                if known is None:
                    yield no_facts(arch, "the mode bits")
                elif known.has_mode_bits:
                    yield (
                        f'{caller} calls {callee}, but "{mode}" is {_shown(caller, mode)} on the one and '
                        f"{_shown(callee, mode)} on the other, so LLVM will not inline it. "
                        "Set it alike on both."
                    )


def _left_to_the_inliner(caller: ir.IrFunction, module: ir.IrModule) -> Iterator[ir.IrFunction]:
    """`alwaysinline` overrides the modes and goes first, so what such a callee calls, the caller calls."""
    waiting, inlined = [caller], {caller.name}
    while waiting:
        for call in waiting.pop().calls:
            if not (callee := module.functions.get(call.callee)):
                continue
            forced = "alwaysinline" in call.attributes or "alwaysinline" in callee.attributes
            if not forced or "noinline" in call.attributes:
                yield callee
            elif callee.name not in inlined:
                inlined.add(callee.name)
                waiting.append(callee)


def _is_on(function: ir.IrFunction, mode: str) -> bool:
    return (function.attributes.get(mode) or "true") == "true"


def _shown(function: ir.IrFunction, mode: str) -> str:
    value = function.attributes.get(mode)
    return f'"{value}"' if value else 'absent (which counts as "true")'
