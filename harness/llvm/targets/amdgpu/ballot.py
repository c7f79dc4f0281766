"""A ballot has one bit per lane, so on wave32 the top half of `ballot.i64` is always zero."""

import re
from collections import defaultdict
from collections.abc import Iterator

from harness.kinds.llvm.lexer import NAME
from harness.llvm import archs, ir
from harness.llvm.subject import Subject, no_facts

# `icmp` and `fcmp` are the older spellings of a ballot.
_BALLOT = re.compile(r"llvm\.amdgcn\.(?:ballot|[if]cmp)\b")
_VALUE = rf"(%{NAME}|-?\d+|[us]0x\w+)"
_EQUALITY = re.compile(rf"= icmp (?:samesign )?(?:eq|ne) i64 {_VALUE}, {_VALUE}", re.ASCII)
_XOR = re.compile(rf"(%\w+) = xor i64 {_VALUE}, {_VALUE}", re.ASCII)
_KEEPS_TOP_ZERO = re.compile(r"(%\w+) = (?:and|freeze|zext|bitcast) (.*)")
_JOINS = re.compile(r"(%\w+) = (?:or (?:disjoint )?|phi |select i1 [^,]*, )i(?:32|64) ([^!\n]*)")
_INPUT = re.compile(r"%v\d+|(?<![\w%])-?\d+")
_TRUNCATES = re.compile(r"(%\w+) = trunc (?:n[us]w )*i64 (%\w+) to i32")
_LOAD = re.compile(rf"(%\w+) = load (?:volatile )?i(?:32|64), [^,%@]*([%@]{NAME})", re.ASCII)
_STORE = re.compile(rf"store (?:volatile )?i(?:32|64) (\S+), [^,%@]*([%@]{NAME})", re.ASCII)
_RETURN = re.compile(r"ret i(?:32|64) (%\w+)")
_LOCAL = re.compile(r"%v\d+")
_COPIES = ("@llvm.amdgcn.readfirstlane", "@llvm.amdgcn.readlane", "@llvm.expect")
_ALL_ONES = (1 << 64) - 1

TypedOperand = tuple[str, str]  # A function, and one of its locals or `ret` for its result.


def ballot_fits_wave(subject: Subject) -> list[str]:
    """No wave32 ballot is compared with -1, or with any mask of more lanes than the wave has."""
    if subject.kind != "llvm" or not _BALLOT.search(subject.text):
        return []
    found = (message for module in ir.modules(subject.text) for message in _check(module, subject.case.arch))
    return list(dict.fromkeys(found))


def _check(module: ir.IrModule, of_case: str) -> Iterator[str]:
    ballots: set[TypedOperand] = set()
    for function in module.functions.values():
        if not any(_BALLOT.match(name, 1) for name in function.references):
            continue
        arch = function.arch(of_case)
        wave = _wave_size(function, arch)
        if wave is None:
            yield no_facts(arch, "the wave size")
        elif wave == 32:
            ballots |= {(function.name, c.result) for c in function.calls if _BALLOT.match(c.callee, 1)}
    if not ballots:
        return
    ballots = _with_copies(ballots, module)
    for function in module.functions.values():
        for value, mask in _comparisons(function):
            if (function.name, value) in ballots and mask >> 32:
                yield (
                    f"{function} compares a ballot with {-1 if mask == _ALL_ONES else hex(mask)}, which it "
                    f"never equals: a wave has 32 lanes here, so the top half is zero. Compare with "
                    f"{mask & 0xFFFFFFFF}, or test that the ballot of the opposite is 0."
                )


def _wave_size(function: ir.IrFunction, arch: str) -> int | None:
    features = function.attributes.get("target-features", "").split(",")
    chosen = [
        int(feature[-2:]) for feature in features if feature in ("+wavefrontsize32", "+wavefrontsize64")
    ]
    return chosen[-1] if chosen else archs.wave_size(arch)


def _comparisons(function: ir.IrFunction) -> Iterator[tuple[str, int]]:
    """Each value that is tested for equality with a constant. `x ^ a == b` tests `x` against `a ^ b`."""
    flipped = {
        result: pair for result, *both in _XOR.findall(function.body) if (pair := _with_constant(both))
    }
    for both in _EQUALITY.findall(function.body):
        if pair := _with_constant(both):
            value, flip = flipped.get(pair[0], (pair[0], 0))
            yield value, pair[1] ^ flip


def _with_constant(both: list[str]) -> tuple[str, int] | None:
    value, constant = sorted(both, key=lambda operand: operand[0] != "%")
    if value[0] != "%" or constant[0] == "%":
        return None
    return value, (int(constant[1:], 16) if "x" in constant else int(constant)) & _ALL_ONES


def _with_copies(ballots: set[TypedOperand], module: ir.IrModule) -> set[TypedOperand]:
    """Adds the values that a ballot flows into: through casts, masks, calls and stack variables."""
    flows: defaultdict[TypedOperand, list[TypedOperand]] = defaultdict(list)
    # For each load, the stored values that it may read.
    stored: defaultdict[TypedOperand, set[TypedOperand]] = defaultdict(set)
    # The top half of these is zero only if the top half of every input is.
    joined: dict[TypedOperand, set[TypedOperand]] = {}
    for function in module.functions.values():
        name, body = function.name, function.body
        for result, rest in (joins := _JOINS.findall(body)):
            inputs = [each for each in _INPUT.findall(rest) if not (each.isdigit() and int(each) < 1 << 32)]
            joined[name, result] = {(name, each) for each in inputs}
        for result, rest in _KEEPS_TOP_ZERO.findall(body) + _TRUNCATES.findall(body) + joins:
            for source in _LOCAL.findall(rest):
                flows[name, source].append((name, result))
        for source in _RETURN.findall(body):
            flows[name, source].append((name, "ret"))
        for call in function.calls:
            if call.callee.startswith(_COPIES):
                flows[name, call.arguments[0]].append((name, call.result))
            elif callee := module.functions.get(call.callee):
                flows[callee.name, "ret"].append((name, call.result))
                for argument, parameter in zip(call.arguments, callee.parameters, strict=False):
                    flows[name, argument].append((callee.name, parameter))
        stores = defaultdict[str, set[TypedOperand]](set)
        for source, address in _STORE.findall(body):
            stores[address] |= {(name, source)} - {(name, "0")}
        stored |= {(name, result): stores[address] for result, address in _LOAD.findall(body)}

    # Assume that each qualifies and then remove those that do not, since a loop's phi feeds itself.
    mixed: set[TypedOperand] = set()
    while True:
        found = _reached(ballots, flows, stored, mixed)
        if not (more := {value for value in found & joined.keys() if not joined[value] <= found}):
            return found
        mixed |= more


def _reached(
    ballots: set[TypedOperand],
    flows: defaultdict[TypedOperand, list[TypedOperand]],
    stored: dict[TypedOperand, set[TypedOperand]],
    mixed: set[TypedOperand],
) -> set[TypedOperand]:
    found: set[TypedOperand] = set()
    waiting = list(ballots)
    while waiting:
        if (value := waiting.pop()) not in found and value not in mixed:
            found.add(value)
            waiting += flows[value]
        if not waiting:  # A variable that also holds other values may have had its top half filled.
            waiting = [
                load for load, values in stored.items() if values and values <= found and load not in found
            ]
    return found
