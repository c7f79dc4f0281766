"""Ids, the launch's own memory, barriers, inline assembly, and what only steers the hardware."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from harness.lanes.instructions import launching
from harness.lanes.instructions.launching import AXES, GEOMETRY, geometry
from harness.lanes.instructions.site import Registers, Rule, Site, nothing
from harness.lanes.ir.formats import Array, width
from harness.lanes.machine.layout import Layout
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.program import Allocation
from harness.lanes.machine.regions import PrivateRegion
from harness.lanes.machine.values import Value
from harness.wording import clipped

_Field = tuple[int, int, Callable[[Layout], Array]]
"""An offset, a width in bits, and the value."""


def _by_axis(offset: int, bits: int, name: str) -> list[_Field]:
    function = GEOMETRY[name][1]
    return [(offset + axis * bits // 8, bits, partial(_along, function, axis)) for axis in range(3)]


def _along(function: Callable[[Layout, int], Array], axis: int, layout: Layout) -> Array:
    return function(layout, axis)


def _dimensions(layout: Layout) -> Array:
    is_used = [layout.grid(axis) * layout.block(axis) > 1 for axis in (1, 2)]
    return 1 + (is_used[0] | is_used[1]).astype(int) + is_used[1]


_DISPATCH_PACKET = [
    (2, 16, _dimensions),
    *_by_axis(4, 16, "local_size"),
    (10, 16, lambda layout: layout.grid(0) * 0),
    *_by_axis(12, 32, "global_size"),
]
_IMPLICIT_ARGUMENTS = [  # As in code objects of version 5 and later.
    *_by_axis(0, 32, "num_groups"),
    *_by_axis(12, 16, "local_size"),
    *_by_axis(18, 16, "global_offset"),  # The size of a partial last workgroup, which is also zero.
    *_by_axis(40, 64, "global_offset"),
    (64, 16, _dimensions),
]


def _launch_record(name: str, size: int, fields: list[_Field]) -> Rule:
    """A pointer to what the runtime writes about the launch. Other fields read as unwritten."""

    def rule(site: Site) -> Registers:
        builder = site.builder
        if name not in builder.addresses:
            builder.addresses[name] = builder.allocate(Allocation(name, "lane", size))
        address = builder.addresses[name]

        def fill(m: Machine) -> Sequence[Value]:
            if address not in m.memory.regions and isinstance(
                region := m.memory.region(address), PrivateRegion
            ):
                for offset, bits, function in fields:
                    region.hold(offset, Value(width(bits).wrap(function(m.layout))))
            return ()

        site.effect(fill)
        return [builder.constant(site.type.width, address)]

    return rule


def _split_barrier(rule: Rule) -> Rule:
    def checked(site: Site) -> Registers:
        if site.immediate(0) != site.types[0].width.ones:
            raise site.unsupported("on any barrier but the workgroup's, -1,")
        return rule(site)

    return checked


_OVERFLOW_MODE = 1 | 23 << 6
"""Register 1, which is MODE, and its one bit at offset 23, which is FP16_OVFL."""


def _set_register(site: Site) -> Registers:
    """Triton sets this bit at a kernel's start if it converts to 8-bit floats."""
    builder = site.builder
    is_unconditional = builder.statement in next(iter(builder.routine.blocks.values()))
    if site.immediate(0) != _OVERFLOW_MODE or not is_unconditional:
        raise site.unsupported("but for FP16_OVFL in a kernel's first block,")
    builder.saturates = bool(site.immediate(1) & 1)
    return []


_ONLY_WAITS = re.compile(r"(s_(waitcnt\w*|wait_\w+|nop|setprio|sleep|delay_alu)\b.*)?")


def _assembly(site: Site) -> Registers:
    """Assembly that only waits is nothing, and each output that is tied to an input is that input."""
    code, constraints = site.words["asm"]
    lines = [re.split(";|//", line)[0].strip() for line in code.split("\n")]
    inputs = [each for each in constraints.split(",") if each and each[0] not in "=~"]
    tied = sorted((int(each), at) for at, each in enumerate(inputs) if each.isdigit())
    registers = [register for _, at in tied for register in site.operands[at]]
    is_known = all(line == "s_barrier" or _ONLY_WAITS.fullmatch(line) for line in lines)
    if not is_known or len(registers) != len(site.type.scalars):
        raise site.unsupported(f"with {clipped(code, 40)!r}")
    for _ in range(lines.count("s_barrier")):
        launching.barrier(site)
    copies = site.emit(
        lambda m, *values: values, registers, len(registers)
    )  # So that nothing fuses across it.
    for source, copy in zip(registers, copies, strict=True):
        site.builder.hints.link([source], [copy], 64)
    return copies


RULES: dict[str, Rule] = {
    **{f"llvm.amdgcn.workitem.id.{name}": geometry("local_id", axis) for axis, name in enumerate(AXES)},
    **{f"llvm.amdgcn.workgroup.id.{name}": geometry("group_id", axis) for axis, name in enumerate(AXES)},
    **{f"__ockl_get_{name}": geometry(name) for name in GEOMETRY},
    "llvm.amdgcn.wave.id": lambda site: site.from_layout(lambda layout: layout.item // layout.wave),
    "__ockl_lane": lambda site: site.from_layout(lambda layout: layout.lane),
    "llvm.amdgcn.wavefrontsize": lambda site: [site.builder.constant(width(32), site.builder.processor.wave)],
    "llvm.amdgcn.dispatch.ptr": _launch_record("the dispatch packet", 64, _DISPATCH_PACKET),
    "llvm.amdgcn.implicitarg.ptr": _launch_record("the implicit arguments", 256, _IMPLICIT_ARGUMENTS),
    "llvm.amdgcn.s.barrier": launching.barrier,
    "llvm.amdgcn.s.barrier.signal": _split_barrier(launching.signal),
    "llvm.amdgcn.s.barrier.wait": _split_barrier(launching.wait),
    "llvm.amdgcn.s.setreg": _set_register,
    "asm": _assembly,
    **{
        f"llvm.amdgcn.{name}": nothing
        for name in "s.waitcnt s.wait.* s.nop s.sleep s.setprio s.prefetch.* sched.barrier "
        "sched.group.barrier iglp.opt wave.barrier asyncmark wait.asyncmark buffer.wbinvl1 "
        "buffer.wbinvl1.vol s.dcache.* global.prefetch flat.prefetch".split()
    },
}
