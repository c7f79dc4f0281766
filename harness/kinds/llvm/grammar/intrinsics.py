"""Whether a declaration has the signature of the intrinsic that it names.

ci/list-intrinsics.py writes the table from LLVM 22. A line such as `anyint, mask 0 <- same 0, same 0: NAMES`
gives the results, then the parameters. A type that starts with `any` is an overload. `same 0` is the first
overload again, `element 0` is its element, and `mask 0` has an `i1` for each of its lanes.
"""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from harness.kinds.llvm.grammar.values import Prototype, element, with_lanes_of

_TYPE_SUFFIX = re.compile(r"\.(?:(?:nx)?v\d+)?(?:b?f\d+|i\d+|p\d+\w*|half|float|double)$")
_OVERLOADS = {
    "any": re.compile(r"(?!metadata$).+"),
    "anyint": re.compile(r"(<.+ x )?i\d+>?"),
    "anyfloat": re.compile(r"(<.+ x )?(half|b?float|double|\w*fp\d+)>?"),
    "anyptr": re.compile(r"ptr.*"),
    "anyvector": re.compile(r"<[^{].*"),
}


def is_known(name: str, declared: Prototype) -> bool:
    """`name` is as in `@llvm.fabs.f32`."""
    name, table = name.removeprefix("@llvm."), _table()
    while name not in table and _TYPE_SUFFIX.search(name):
        name = _TYPE_SUFFIX.sub("", name)
    return any(_fits(declared, wanted) for wanted in table.get(name, ()))


def _fits(declared: Prototype, wanted: Prototype) -> bool:
    if list(map(len, declared)) != list(map(len, wanted)):
        return False
    pairs = list(zip(declared.results + declared.parameters, wanted.results + wanted.parameters, strict=True))
    overloads = [found for found, word in pairs if word in _OVERLOADS]
    return all(_is_a(found, word, overloads) for found, word in pairs)


def _is_a(found: str, word: str, overloads: list[str]) -> bool:
    match word.split():
        case ["same", number]:
            return found == overloads[int(number)]
        case ["element", number]:
            return bool(_OVERLOADS["anyvector"].match(vector := overloads[int(number)])) and (
                found == element(vector, 0)
            )
        case ["mask", number]:
            return found == with_lanes_of(overloads[int(number)], "i1")
    return bool(_OVERLOADS[word].fullmatch(found)) if word in _OVERLOADS else found == word


@cache
def _table() -> dict[str, list[Prototype]]:
    table = defaultdict(list)
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        signature, _, names = line.partition(": ")
        prototype = Prototype(*(side.strip().split(", ") if side else [] for side in signature.split("<-")))
        for name in names.split():
            table[name].append(prototype)
    return table
