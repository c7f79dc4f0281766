"""Mode attributes that keep a callee out of line, which turns `global_*` accesses into `flat_*`."""

from collections.abc import Iterator
from contextlib import suppress

from harness.errors import GoldenError
from harness.llvm import archs, ir, targets
from harness.llvm.flavors import wanted_major
from harness.llvm.subject import Subject, no_facts

_MODES = ("amdgpu-ieee", "amdgpu-dx10-clamp")
_LAST_TO_FORCE_INLINING = 22  # Up to this LLVM, `alwaysinline` overrides the modes.


def mode_attributes_agree(subject: Subject) -> list[str]:
    """A function and those that it calls have the same `amdgpu-ieee` and `amdgpu-dx10-clamp`."""
    known = archs.facts(subject.case.arch)
    if subject.kind != "llvm" or (known and not known.has_mode_bits):
        return []
    if not any(mode in subject.text for mode in _MODES):
        return []
    major = wanted_major(subject.case.flavor)
    found = _violations(subject, forcing=major is not None and major <= _LAST_TO_FORCE_INLINING)
    # The flavor's name does not say which LLVM it is, so the machine code is checked where that matters.
    if found and major is None and (forced := _violations(subject, forcing=True)) != found:
        with suppress(GoldenError):
            if _has_no_calls(subject.assembly):
                return forced
    return found


def _has_no_calls(assembly: str) -> bool:
    target = targets.of_assembly(assembly)
    call = target.classes.get("calls")
    return call is not None and not any(map(call.match, target.mnemonics(assembly)))


def _violations(subject: Subject, forcing: bool) -> list[str]:
    modules = ir.modules(subject.text)
    return list(dict.fromkeys(each for one in modules for each in _check(one, subject.case.arch, forcing)))


def _check(module: ir.IrModule, of_case: str, forcing: bool) -> Iterator[str]:
    called = {call.callee for function in module.functions.values() for call in function.calls}
    for caller in module.functions.values():
        if forcing and "alwaysinline" in caller.attributes and caller.name in called:
            continue  # Its calls are judged in the functions that it is inlined into.
        arch = caller.arch(of_case)
        known = archs.facts(arch)
        for callee in _left_to_the_inliner(caller, module, forcing):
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


def _left_to_the_inliner(
    caller: ir.IrFunction, module: ir.IrModule, forcing: bool
) -> Iterator[ir.IrFunction]:
    """Yields the callees. With `forcing`, an `alwaysinline` callee is replaced by its own callees."""
    waiting, inlined = [caller], {caller.name}
    while waiting:
        for call in waiting.pop().calls:
            if not (callee := module.functions.get(call.callee)):
                continue
            forced = "alwaysinline" in call.attributes or "alwaysinline" in callee.attributes
            if not (forcing and forced) or "noinline" in call.attributes:
                yield callee
            elif callee.name not in inlined:
                inlined.add(callee.name)
                waiting.append(callee)


def _is_on(function: ir.IrFunction, mode: str) -> bool:
    return (function.attributes.get(mode) or "true") == "true"


def _shown(function: ir.IrFunction, mode: str) -> str:
    value = function.attributes.get(mode)
    return f'"{value}"' if value else 'absent (which counts as "true")'
