"""Which cases a shard has."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.emit.protocol import Task
from harness.errors import GoldenError
from harness.wording import counted


@dataclass(frozen=True)
class Shard:
    index: int  # From 1.
    count: int

    @classmethod
    def parse(cls, text: str) -> Shard:
        match = re.fullmatch(r"([0-9]{1,7})/([0-9]{1,7})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise GoldenError(f"--shard is {text!r}. It takes I/N, with I from 1 to N, as in 2/4.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def of(self, tasks: Sequence[Task]) -> list[Task]:
        """Slices the cases in hash order, so slow families spread out and a new case moves few others."""
        if len(tasks) < self.count:
            raise GoldenError(f"{counted(len(tasks), 'case')} cannot fill {self.count} shards. Use fewer.")
        order = sorted((task.id for task in tasks), key=lambda case: hashlib.sha256(case.encode()).digest())
        ours = set(order[len(order) * (self.index - 1) // self.count : len(order) * self.index // self.count])
        return [task for task in tasks if task.id in ours]
