"""Where the values of one function come from and go to, as far as its text shows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from functools import cached_property, lru_cache

from harness.lanes.ir.modules import Routine, Statement
from harness.lanes.ir.places import FALSE, TRUE, Place, coming_from, phi_entries
from harness.lanes.ir.syntax import Local

_PROMISES = re.compile(
    r"\b(nsw|nuw|nusw|exact|disjoint|nneg|samesign|inbounds|nnan|ninf|nsz|arcp|contract|afn|reassoc|fast|tail"
    r"|noundef) |, align \d+| #\d+|, ![\w.]+ !\d+"
)
_ITEM_ID = re.compile(r"@\S*(item\.id|local_id|wave\.id|mbcnt)")
_GROUP_ID = re.compile(r"@\S*(group[._]id|global_id)")
_PURE_CALL = re.compile(r"@llvm\.(?!\S*(atomic|store))")


@lru_cache(maxsize=1 << 14)
def _without_promises(shape: str) -> str:
    return _PROMISES.sub("", shape)


class Flow:
    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self._statements = [each for block in routine.blocks.values() for each in block]
        self._parameters = re.findall(r"%v\d+\b", routine.header)

    @cached_property
    def expressions(self) -> dict[Statement, int]:
        """Equal for instructions that compute the same from the same parameters, in any function."""
        by_name, found = {name: hash(name) for name in self._parameters}, {}
        for each in self._statements:
            operands = [by_name.get(name, 0) for name in each.names]
            found[each] = by_name[each.result] = hash((_without_promises(each.shape), *operands))
        return found

    @cached_property
    def _origins(self) -> dict[str, set[str]]:
        """What each value depends on: a `parameter`, the `group`, or other `data`. A lane's id is none."""
        found = {name: {"parameter"} for name in self._parameters}
        for each in self._statements:
            origins = found[each.result] = {kind for name in each.names for kind in found.get(name, ())}
            if _GROUP_ID.search(each.shape):
                origins.add("group")
            elif "load" in each.shape or each.opcode in ("atomicrmw", "cmpxchg"):
                found[each.result] = {"data"}
            elif each.opcode == "phi" or ("@" in each.shape and not _ITEM_ID.search(each.shape)):
                origins.add("data")
        return found

    def origins_of(self, statement: Statement) -> set[str]:
        return {kind for name in statement.names for kind in self._origins.get(name, ())}

    def can_vary(self, name: str) -> bool:
        """Whether another launch could give it values that the trials did not."""
        return bool(self._origins.get(name))

    def condition(self, statement: Statement) -> str:
        """The name that a `select` or a branch goes by, if that is no constant."""
        found = re.match(r"[^,]*?(?:i\d+|>) (%v\d+),", statement.text)
        return found[1] if found else ""

    @cached_property
    def _users(self) -> dict[str, list[Statement]]:
        found = defaultdict(list)
        for each in self._statements:
            for name in dict.fromkeys(each.names):
                found[name].append(each)
        return found

    def is_assumed(self, statement: Statement) -> bool:
        return all("@llvm.assume" in each.shape for each in self._users[statement.result])

    def _after(self, start: Statement, is_passed: Callable[[str, Statement], bool]) -> Iterator[Statement]:
        """The instruction, and those that its result flows into through the uses that `is_passed` allows."""
        seen, waiting = {start}, [start]
        while waiting:
            yield (statement := waiting.pop())
            for user in self._users[statement.result]:
                if user not in seen and is_passed(statement.result, user):
                    seen.add(user)
                    waiting.append(user)

    def selects_after(self, statement: Statement) -> set[Statement]:
        return {each for each in self._after(statement, lambda *_: True) if each.opcode == "select"}

    def is_used(self, statement: Statement, ran: Set[Place]) -> bool:
        """Whether its result got to an effect, such as a store or a branch, or to where nothing needs it."""

        def is_passed(name: str, user: Statement) -> bool:
            return any(place in ran for place in self._uses(name, user))

        return any(
            not self._users[each.result] or _has_effect(each) for each in self._after(statement, is_passed)
        )

    def _uses(self, name: str, user: Statement) -> list[Place]:
        """The places at which `user` takes this value."""
        if user.opcode == "phi":
            return [(user, coming_from(label)) for label, value in phi_entries(user).items() if value == name]
        condition = self.condition(user) if user.opcode == "select" else name
        if condition == name or not self.can_vary(condition):
            return [user]
        arms = zip(self.routine.module.instruction(user).operands[1:], (TRUE, FALSE), strict=True)
        return [
            (user, outcome)
            for (_, value), outcome in arms
            if isinstance(value, Local) and user.names[value.position] == name
        ]


def _has_effect(statement: Statement) -> bool:
    if statement.opcode in ("call", "tail"):
        return not _PURE_CALL.search(statement.shape)
    return statement.opcode in ("atomicrmw", "cmpxchg")
