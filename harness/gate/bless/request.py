"""What `rebless` is asked to do, and how it reaches the person who asked."""

from dataclasses import dataclass, field
from typing import Protocol

from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.risk import Proof
from harness.errors import GoldenError
from harness.ids import Selection

MAX_REASON = 10_000


@dataclass(frozen=True)
class BlessRequest:
    """The options of `rebless`. docs/commands.md describes them."""

    selection: Selection = field(default_factory=Selection)
    reason: str = ""
    yes: bool = False
    causes: tuple[str, ...] = ()
    changes: frozenset[str] = frozenset()  # The keys of those that `golden serve` showed. It is no option.
    proven: Proof | None = None
    expected: Selection = field(default_factory=Selection)
    link: str | None = None
    dry_run: bool = False
    conflicted: bool = False
    base: str | None = None
    from_blame: bool = False
    approved: bool = False
    server: str | None = None
    evidence: Extent = Extent.AUTO
    compiled: Extent = Extent.ALL  # How many of the cases to bless must also compile.
    without_engines: frozenset[str] = frozenset()
    has_terminal: bool = False

    def __post_init__(self) -> None:
        if self.approved != bool(self.server):
            raise GoldenError("--approved and --server go together: rebless --approved --server URL")
        if self.approved and (self.causes or self.conflicted or self.from_blame):
            raise GoldenError(
                "--approved takes what reviewers chose. Leave out --cause, --conflicted and --from-blame."
            )
        if self.proven and (self.approved or self.conflicted):
            raise GoldenError("--if chooses by the evidence. Leave out --approved and --conflicted.")
        if self.proven and self.compiled is not Extent.ALL:
            raise GoldenError("--if needs the evidence of every case. Leave out --evidence.")
        if not (self.has_reason or self.conflicted or self.approved):
            raise GoldenError('a blessing needs a reason. Say why the output changed: --reason "..."')
        if max(len(self.reason), len(self.link or "")) > MAX_REASON:
            raise GoldenError(f"a reason or link has at most {MAX_REASON:,} characters. Link to the rest.")
        if self.conflicted and self.selection.patterns:
            raise GoldenError(
                "--conflicted fixes whole files, so it takes no pattern. Use --cause to choose."
            )
        if self.conflicted and self.from_blame:
            raise GoldenError(
                "--from-blame needs a finished merge. Run --conflicted alone, and commit first."
            )

    @property
    def has_reason(self) -> bool:
        """A dry run needs no reason, and --from-blame takes its reasons from the commits."""
        return bool(self.reason or self.dry_run or self.from_blame)

    @property
    def asks(self) -> bool:
        return self.has_terminal and not (
            self.yes or self.causes or self.proven or self.dry_run or self.approved
        )


class Prompts(Protocol):
    def tell(self, message: str) -> None: ...

    def show(self, explanation: Explanation) -> None:
        """Shows the causes, with no question."""

    def accepted(self, explanation: Explanation) -> set[str]:
        """Shows each cause, and returns the ids of those that the user accepts."""

    def confirm(self, question: str) -> bool: ...

    def reason(self) -> str:
        """Asks until the answer is not empty."""
