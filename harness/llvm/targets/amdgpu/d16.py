"""A D16 load fills half a register. Without SRAM ECC the other half is kept; with it, it is zeroed."""

import re
from collections.abc import Iterator, Sequence

from harness.llvm import archs
from harness.llvm.subject import Subject, no_facts
from harness.llvm.targets.amdgpu import halves, listing
from harness.llvm.targets.amdgpu.listing import Label, MachineInstruction

_TARGET = re.compile(r'^\s*\.amdgcn_target\s+"[^"]*?-(gfx[^"]*)"', re.MULTILINE)
_KERNEL = re.compile(r"^\s*\.amdhsa_kernel\s+(\S+)", re.MULTILINE)
_ENDS = re.compile(r"s_(?:endpgm|branch|set_?pc)")
_HANDS_OVER = re.compile(r"s_(?:set_?pc|swap_?pc|call)")
_WORK_ITEM_IDS = 3  # The VGPRs that hold something when a kernel starts.


def d16_safe_under_ecc(subject: Subject) -> list[str]:
    """On an arch with ECC, no D16 load leaves a value in the other half that is read afterwards."""
    arch = subject.case.arch
    if subject.kind not in ("llvm", "amdgcn") or archs.has_ecc(arch) is False:
        return []
    if subject.kind == "llvm" and not arch.startswith("gfx") and "amdg" not in subject.text:
        return []
    assembly = subject.assembly
    if "d16" not in assembly:
        return []
    if not archs.facts(arch) and (target := _TARGET.search(assembly)):
        arch = target[1] if arch == "-" or archs.facts(target[1]) else arch
    if archs.has_ecc(arch) is False:
        return []
    kernels = set(_KERNEL.findall(assembly))
    found = [
        f"in {name}, `{load}` must keep the {'low' if kept == halves.LOW else 'high'} half of v{register} "
        f"for `{reader}`, but ECC on {arch} zeroes it. Load into a whole register and then pack."
        for name, body in _functions(halves.with_full_numbers(assembly))
        for load, register, kept, reader in _Flow(body, name in kernels).reliances()
    ]
    return [no_facts(arch, "the ECC mode")] if found and not archs.facts(arch) else list(dict.fromkeys(found))


def _functions(assembly: str) -> Iterator[tuple[str, list[Label | MachineInstruction]]]:
    statements = list(listing.statements(assembly))
    targets = {s.operands for s in statements if isinstance(s, MachineInstruction) and "branch" in s.mnemonic}
    name = "the code"
    body: list[Label | MachineInstruction] = []
    falls_through = False
    for statement in statements:
        if isinstance(statement, MachineInstruction):
            falls_through = not _ENDS.match(statement.mnemonic)
        elif not (falls_through or statement.name.startswith(".L") or statement.name in targets):
            yield name, body
            name, body = statement.name, []
        body.append(statement)
    yield name, body


class _Flow:
    """One function's control flow, an instruction at a time."""

    def __init__(self, body: Sequence[Label | MachineInstruction], is_kernel: bool) -> None:
        self._is_kernel = is_kernel
        self._code: list[MachineInstruction] = []
        labels = {}
        for statement in body:
            if isinstance(statement, Label):
                labels[statement.name] = len(self._code)
            else:
                self._code.append(statement)
        self._after: list[list[int]] = []
        self._before: list[list[int]] = [[] for _ in self._code]
        for at, (mnemonic, operands) in enumerate(self._code):
            following = [] if _ENDS.match(mnemonic) else [at + 1]
            following += [labels[operands]] if "branch" in mnemonic and operands in labels else []
            self._after.append([to for to in following if to < len(self._code)])
            for to in self._after[at]:
                self._before[to].append(at)

    def reliances(self) -> Iterator[tuple[MachineInstruction, int, int, MachineInstruction]]:
        for at, instruction in enumerate(self._code):
            if load := halves.loaded(instruction):
                register, kept = load[0], halves.BOTH ^ load[1]
                if (reader := self._reader(at, register, kept)) and self._holds_value(at, register, kept):
                    yield instruction, register, kept, reader

    def _reader(self, load: int, register: int, half: int) -> MachineInstruction | None:
        seen, waiting = set(), list(self._after[load])
        while waiting:
            if (at := waiting.pop()) in seen:
                continue
            seen.add(at)
            effect = halves.effect(self._code[at], register)
            # Which registers a callee or a caller reads is not in the assembly. Values travel in v0 to v31.
            if effect.reads & half or (register < 32 and _HANDS_OVER.match(self._code[at].mnemonic)):
                return self._code[at]
            if not effect.writes & half:
                waiting += self._after[at]
        return None

    def _holds_value(self, load: int, register: int, half: int) -> bool:
        """Whether a half holds a value that zeroing would destroy. A zero or unset half does not."""
        seen, waiting = {load}, [load]
        while waiting:
            at = waiting.pop()
            if at == 0 and (not self._is_kernel or register < _WORK_ITEM_IDS):
                return True
            for earlier in self._before[at]:
                effect = halves.effect(self._code[earlier], register)
                if effect.writes & half:
                    if not effect.zeroes:
                        return True
                elif _HANDS_OVER.match(self._code[earlier].mnemonic):
                    return True
                elif earlier not in seen:
                    seen.add(earlier)
                    waiting.append(earlier)
        return False
