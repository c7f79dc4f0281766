"""The interface behind which emitters run, and the messages that cross it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from harness import ids
from harness.outcomes import Artifact, Content, Outcome

SLOW = 0.2
"""Seconds. A worker hands back the rest of a batch that has taken longer, for idle cores to share."""


@dataclass(frozen=True)
class Output:
    kind: str
    own_canonicalizer: bool
    archs: tuple[str, ...] = ()  # Globs for the archs that have it. With none, all do.

    def is_on(self, arch: str) -> bool:
        return ids.is_among(arch, self.archs)


@dataclass(frozen=True)
class Description:
    """A family as the coordinator sees it, which never imports the user's code."""

    name: str
    where: str
    rules: Mapping[str, str]
    outputs: Mapping[str, Output]
    axes: tuple[str, ...]
    labels: tuple[str, ...]
    engines: tuple[str, ...]  # Besides the reference.
    isolate: bool
    timeout: float
    # The same rules as the first release spelled them, if that differs. Older pin files hold these.
    former_rules: Mapping[str, str] = field(default_factory=dict)
    unbuilt: str = ""  # Why its cases cannot be listed.
    # For found files, which differ by arch and flavor: the labels of each `arch/flavor` that has any.
    listed: Mapping[str, tuple[str, ...]] | None = None

    @property
    def exact(self) -> bool:
        return self.rules["compare"] == "exact"

    @property
    def has_launch(self) -> bool:
        return "launch" in self.rules

    def labels_on(self, arch: str, flavor: str) -> tuple[str, ...]:
        return self.labels if self.listed is None else self.listed.get(f"{arch}/{flavor}", (ids.NO_AXIS,))

    def outputs_on(self, arch: str) -> list[str]:
        return [name for name, output in self.outputs.items() if output.is_on(arch)]


@dataclass(frozen=True)
class Catalog:
    """What one flavor's interpreter found."""

    archs: tuple[str, ...]
    families: Mapping[str, Description]


class Keep(Enum):
    """Which texts a worker writes out. For the rest it returns digests alone."""

    FAILING = auto()
    CHANGED = auto()
    ALL = auto()


@dataclass(frozen=True, slots=True)
class Task:
    """One case to emit."""

    id: str
    family: str
    arch: str
    flavor: str
    label: str
    pinned: Mapping[str, Content]  # By output name. The same raw digest needs no canonicalizing.

    def __reduce__(self) -> tuple[object, ...]:
        """Several times quicker than a dataclass's own pickling."""
        return Task, (self.id, self.family, self.arch, self.flavor, self.label, self.pinned)


@dataclass(frozen=True)
class Mode:
    keep: Keep = Keep.FAILING
    # For the second emission: a family's cases share a process, to expose leaks, and tools are recorded.
    confirming: bool = False
    without_engines: frozenset[str] = frozenset()
    afresh: bool = False  # Whether to canonicalize even what has its pinned raw digest.
    checking: bool = True  # Whether parity and invariants are judged.
    # Families that `afresh` leaves out, since an older canonicalizer computed their pinned digests.
    never_afresh: frozenset[str] = frozenset()
    launching: bool = False  # Whether the family's launch function is called instead of its emitters.
    texts: Mapping[str, Artifact] = field(default_factory=dict)  # By id, to be judged without emitting.

    @property
    def smallest_batch(self) -> int:
        return 8 if self.confirming else 1


class Watching(Enum):
    """How much of what the emitters use is recorded."""

    NOTHING = auto()
    PYTHON = auto()
    EVERYTHING = auto()  # Processes and native code too, with strace.


class Executor(Protocol):
    def catalogs(self) -> Mapping[str, Catalog]:
        """By flavor."""

    def run(self, tasks: Sequence[Task], mode: Mode) -> Iterator[list[Outcome]]:
        """Each task's outcomes, in any order. Every task has them, even if its emitter crashes."""
