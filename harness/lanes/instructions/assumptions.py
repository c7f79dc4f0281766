"""What the IR only tells the optimizer. A claim that can be checked is, and the rest is ignored."""

import operator
from collections.abc import Sequence
from functools import reduce

from harness.lanes.instructions.site import Registers, Rule, Site, identity, nothing
from harness.lanes.ir.formats import Array, width
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.values import Value


def within_range(site: Site) -> Registers:
    """Checks a result against its `range` attribute or `!range` metadata."""
    w, words = site.type.width, site.words
    if "range" in words:
        bounds = [int(words["range"][1]), int(words["range"][3])]
    else:
        bounds = site.builder.module.numbers(words["!range"][0])

    def is_outside(result: Array, _: Array) -> Array:
        pairs = zip(bounds[::2], bounds[1::2], strict=True)
        return reduce(operator.and_, [w.wrap(result - w.of(low)) >= w.of(high - low) for low, high in pairs])

    return site.map(lambda a: a, promises=[("a broken `range`", is_outside)]) if bounds else site.operands[0]


def _assume(site: Site) -> Registers:
    def action(m: Machine, condition: Value) -> Sequence[Value]:
        m.forbid((condition.bits == 0) & (condition.flaw_or_zero == 0), "an `llvm.assume` that is false")
        return ()

    return site.effect(action, site.operands[0])


def _never(what: str) -> Rule:
    def action(m: Machine) -> Sequence[Value]:
        m.forbid(m.mask, what)
        return ()

    return lambda site: site.effect(action)


RULES: dict[str, Rule] = {
    "llvm.assume": _assume,
    "unreachable": _never("`unreachable` is reached"),
    **dict.fromkeys(("llvm.trap", "llvm.debugtrap", "llvm.ubsantrap"), _never("a trap is reached")),
    **dict.fromkeys(("llvm.expect", "llvm.expect.with.probability", "llvm.ssa.copy"), identity),
    "llvm.is.constant": lambda site: [site.builder.constant(width(1), 0)],
    **dict.fromkeys(
        "llvm.donothing llvm.sideeffect llvm.prefetch llvm.lifetime.start llvm.lifetime.end llvm.dbg.* "
        "llvm.invariant.end llvm.experimental.noalias.scope.decl".split(),
        nothing,
    ),
}
