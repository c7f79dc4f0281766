"""Instructions that only move values. Most just rename registers, and cost nothing when the kernel runs."""

from collections.abc import Sequence

import numpy as np

from harness.lanes.instructions.site import Registers, Rule, Site
from harness.lanes.ir.formats import Width
from harness.lanes.machine.machine import Machine
from harness.lanes.machine.values import FIRST_PROMISE, UNDEFINED, Value, choose, undefined


def _bitcast(site: Site) -> Registers:
    source, to = site.types[0].element, site.type.element
    if source.kind == "pointer":
        return site.operands[0]
    result = site.repack(site.operands[0], source.bits, to.bits)
    for registers, type_ in ((site.operands[0], source), (result, to)):
        if type_.kind == "float":
            site.builder.hints.mark(
                [each for each in registers if site.builder.known(each) is None], type_.name
            )
    return result


def _pick(m: Machine, of: Width, condition: Value, chosen: Value, other: Value) -> Value:
    bits = condition.bits
    result = (chosen if bits[0] else other) if len(bits) == 1 else choose(bits.view(bool), chosen, other)
    return result if condition.flaw is None else m.derived(result.bits, of, [condition, result])


def _select(site: Site) -> Registers:
    condition, chosen, other = site.operands
    conditions = condition * (len(chosen) // len(condition))
    result = []
    for scalar, *inputs in zip(site.type.scalars, conditions, chosen, other, strict=True):
        result += site.emit(lambda m, *values, of=scalar.width: (_pick(m, of, *values),), inputs, cost=5)
        if scalar.kind == "integer":
            site.builder.hints.link(inputs[1:], result[-1:], 64)
    return result


def _freeze(site: Site) -> Registers:
    """Poison and `undef` become ordinary values. What was read from unwritten memory is still arbitrary."""

    def action(m: Machine, value: Value) -> Sequence[Value]:
        if value.flaw is None or value.flaw.dtype.kind == "O":
            return (Value(value.bits),)
        why = np.ascontiguousarray(value.flaw).view(np.uint8)
        kept = why * ((why > UNDEFINED) & (why < FIRST_PROMISE))
        return (Value(value.bits, kept.view(value.flaw.dtype) if kept.any() else None),)

    return site.each(action)


def _extract_element(site: Site) -> Registers:
    vector, (index,), of = *site.operands, site.type.width
    if (at := site.builder.known(index)) is not None:
        return [vector[at] if at < len(vector) else site.builder.constant(of, None)]

    def action(m: Machine, index: Value, *elements: Value) -> Sequence[Value]:
        result = undefined(of)
        for at, element in enumerate(elements):
            result = choose(index.bits == at, element, result)
        return (result if index.flaw is None else m.derived(result.bits, of, [index]),)

    return site.emit(action, [index, *vector], cost=8 * len(vector))


def _insert_element(site: Site) -> Registers:
    vector, (element,), (index,) = site.operands
    if (at := site.builder.known(index)) is not None:
        if at >= len(vector):
            return [site.builder.constant(site.type.width, None)] * len(vector)
        return [*vector[:at], element, *vector[at + 1 :]]

    def action(m: Machine, index: Value, new: Value, *old: Value) -> Sequence[Value]:
        conditions = [Value((index.bits == at).view(np.uint8), index.flaw) for at in range(len(old))]
        return [
            _pick(m, site.type.width, here, new, each) for here, each in zip(conditions, old, strict=True)
        ]

    return site.emit(action, [index, element, *vector], len(vector), 8 * len(vector))


def _shuffle(site: Site) -> Registers:
    both, builder = site.operands[0] + site.operands[1], site.builder
    indices = map(builder.known, site.operands[2])
    return [builder.constant(site.type.width, None) if at is None else both[at] for at in indices]


def _field(site: Site) -> slice:
    type_, first = site.types[0], 0
    for index in site.instruction.indices:
        type_, _, start = type_.member(index)
        first += start
    return slice(first, first + len(type_.scalars))


def _insert_value(site: Site) -> Registers:
    result = site.operands[0][:]
    result[_field(site)] = site.operands[1]
    return result


RULES: dict[str, Rule] = {
    "bitcast": _bitcast,
    "select": _select,
    "freeze": _freeze,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
    "extractvalue": lambda site: site.operands[0][_field(site)],
    "insertvalue": _insert_value,
    "llvm.vector.reverse": lambda site: site.operands[0][::-1],
    "llvm.vector.extract": lambda site: site.operands[0][site.immediate(1) :][: site.type.count],
}
