"""Rules that every target needs under its own names: ids, sizes and barriers."""

from collections.abc import Callable, Sequence

from harness.lanes.instructions.site import Registers, Rule, Site
from harness.lanes.ir.formats import Array
from harness.lanes.machine.layout import Layout
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.values import Value

AXES = "xyz"

GEOMETRY: dict[str, tuple[tuple[str, ...], Callable[[Layout, int], Array]]] = {
    "local_id": (("item",), Layout.item_id),
    "group_id": (("group",), Layout.group_id),
    "global_id": (("item", "group"), lambda on, axis: on.group_id(axis) * on.block(axis) + on.item_id(axis)),
    "local_size": ((), Layout.block),
    "num_groups": ((), Layout.grid),
    "global_size": ((), lambda on, axis: on.grid(axis) * on.block(axis)),
    "global_offset": ((), lambda on, axis: on.grid(axis) * 0),
}
"""By OpenCL's names: the ids that each reads, and its value."""


def geometry(name: str, axis: int | None = None) -> Rule:
    """Without an axis, the first operand gives it."""
    ids, function = GEOMETRY[name]

    def along(site: Site, axis: int) -> Registers:
        for each in ids:
            site.note(f"{each}.{AXES[axis]}")
        return site.from_layout(lambda layout: function(layout, axis))

    def rule(site: Site) -> Registers:
        return along(site, site.immediate(0) if axis is None else axis)

    return rule


def signal(site: Site) -> Registers:
    def action(m: Machine) -> Sequence[Value]:
        m.barriers.signal()
        return ()

    return site.effect(action, cost=10)


def wait(site: Site) -> Registers:
    site.effect(lambda m: (), cost=60)  # Only to charge for the wait.
    site.builder.wait_at_barrier()
    return []


def barrier(site: Site) -> Registers:
    return signal(site) + wait(site)
