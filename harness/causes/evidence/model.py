"""The evidence of one case, as plain data. The gate gathers it, and the service stores it as it is."""

from dataclasses import dataclass, replace

from harness.lanes.verdicts import Behaviour
from harness.llvm.machine import CodeChange


@dataclass(frozen=True)
class MachineCode:
    """Both sides compiled and compared, or the reason why they were not."""

    toolchain: str = ""
    change: CodeChange | None = None
    summary: str = ""  # The change in words. Without a change: why there is none, or LLVM's complaint.
    rejected: bool = False  # Whether LLVM refuses the new IR.
    old: str | None = None  # The digests of the two assembly texts, if they differ.
    new: str | None = None
    unseen: str = ""  # A change that machine code cannot show, so that nothing proves the case harmless.
    caveats: tuple[str, ...] = ()  # Why the figures may not be those of the program that runs.
    source: str = ""  # The output of the same case whose evidence this is, for assembly and MLIR.

    @property
    def identical(self) -> bool:
        return bool(self.change and self.change.identical)

    @property
    def dangers(self) -> tuple[str, ...]:
        return self.change.dangers if self.change else ()

    @property
    def slower(self) -> list[str]:
        return self.change.slower if self.change else []

    @property
    def concern(self) -> tuple[int, ...]:
        """Empty unless something in the change calls for attention."""
        found = self.change.concern if self.change else ()
        return found if any(found) else ()

    @property
    def severity(self) -> tuple[int, ...]:
        """Highest for the worst regression."""
        return (int(self.rejected), *(self.change.severity if self.change else ()))


@dataclass(frozen=True)
class Danger:
    """An edit that running the kernel cannot clear, such as a lost barrier or a weaker ordering."""

    words: str
    cause: str = ""  # The id of the cause that made it, if that is known.
    concern: str = ""  # A `Concern`, for a danger in the IR.
    where: str = ""  # The function, and the first instruction that it is about.


@dataclass(frozen=True)
class Evidence:
    """Each field is one probe. A probe that was not run on this case is None."""

    machine_code: MachineCode | None = None
    behaviour: Behaviour | None = None
    dangers: tuple[Danger, ...] = ()

    def without_picture(self) -> Evidence:
        """Without the witness's list of differing elements, which is most of the size."""
        if not (self.behaviour and (witness := self.behaviour.witness)):
            return self
        return replace(self, behaviour=replace(self.behaviour, witness=replace(witness, differences=())))
