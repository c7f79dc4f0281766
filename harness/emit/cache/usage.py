"""What the cache did in one run, for the reports."""

from dataclasses import dataclass, field
from typing import Any

from harness.emit.cache.store import Stored


@dataclass
class Usage:
    off: str = ""  # Why it was not used.
    reused: int = 0  # Cases.
    ran: dict[str, str] = field(default_factory=dict)  # By family, why.
    not_kept: dict[str, str] = field(default_factory=dict)  # By family, why it will run next time too.
    state: Stored | None = field(default=None, compare=False, repr=False)  # What it held after the run.

    def json(self) -> dict[str, Any]:
        return {"off": self.off or None, "reused": self.reused, "ran": self.ran, "not_kept": self.not_kept}

    def reasons(self) -> list[str]:
        if self.off:
            return [f"the cache is off: {self.off}"]
        return [
            f"{name} ran: {why}" + (f"; not kept: {self.not_kept[name]}" if name in self.not_kept else "")
            for name, why in self.ran.items()
        ]
