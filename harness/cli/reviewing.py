"""The gate's review stage. Without a server or a file to save, it imports nothing for a pass."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.cli import frame
from harness.errors import GoldenError
from harness.gate.review.saved import latest_run
from harness.gate.run import Run
from harness.pins.file import FamilyPins
from harness.project.config import Project
from harness.report.terminal import Terminal
from harness.wording import counted

if TYPE_CHECKING:
    from harness.gate.review.api_models import RunDetail
    from harness.gate.review.asking import Question
    from harness.gate.review.client import Client


@dataclass(frozen=True)
class Answer:
    gate_passed: bool
    review: "RunDetail | None" = None
    unapproved: Explanation | None = None

    @property
    def exit_status(self) -> int:
        verdict = "fail" if not self.gate_passed else self.review.verdict if self.review else "pass"
        return {"pass": 0, "fail": frame.FAIL, "pending": frame.AWAITS_REVIEW}[verdict]

    @property
    def link(self) -> str | None:
        return self.review.url if self.review else None

    @property
    def objection(self) -> str | None:
        """Why output that matches its pins does not pass."""
        review = self.review
        if not (review and self.gate_passed and self.exit_status):
            return None
        if review.rejected or review.pending:
            count, how = (
                (review.rejected, "rejected") if review.rejected else (review.pending, "awaiting review")
            )
            return f"{count:,} of {counted(review.changes, 'change')} to the pins {how}"
        return "the server does not find that the output matches the pins"

    def json(self) -> dict[str, Any]:
        if not self.review:
            return {"review": "not checked"}
        lowered = {"verdict": self.review.verdict, "summary": self.objection} if self.objection else {}
        return {"review": self.review.model_dump(mode="json"), **lowered}

    def print_objection(self, terminal: Terminal, seconds: float) -> None:
        from harness.report.causes import print_causes

        word = ("REVIEW", "yellow bold") if self.exit_status == frame.AWAITS_REVIEW else ("FAIL", "red bold")
        terminal.say(word, f"  {self.objection} ({seconds:.1f} s)")
        terminal.say()
        if self.unapproved:
            print_causes(terminal, self.unapproved)

    def print_review(self, terminal: Terminal) -> None:
        if not (review := self.review):
            if self.gate_passed:
                terminal.say(("      review not checked", "dim"))
            return
        print_standing(terminal, review)
        if review.changes and not self.gate_passed:
            server = review.url.rpartition("/runs/")[0]
            terminal.say(
                "If approved:  ",
                (f"rebless --approved --server {server} --base {(review.base or 'HEAD')[:12]}", "bold"),
            )


def print_standing(terminal: Terminal, review: "RunDetail") -> None:
    for rejection in review.rejections:
        terminal.say(("Rejected", "red bold"), f" by {rejection.account}:")
        terminal.quote(rejection.comment, "  ")
    if review.verdict == "pass":
        approved = (
            f"{counted(review.changes, 'change')} approved" if review.changes else "no change to review"
        )
        terminal.say((f"      {approved}: {review.url}", "dim"))
    else:
        terminal.say("Review:       ", (review.url, "bold"))


@dataclass(frozen=True)
class Review:
    question: "Question | None" = None
    file: Path | None = None

    @property
    def pinned(self) -> Mapping[str, FamilyPins] | None:
        return self.question.pinned if self.question else None

    @property
    def reviewed(self) -> Callable[[str], bool] | None:
        return self.question.needs_text if self.question else None

    def finish(self, run: Run, explanation: Explanation, evidence: Extent) -> Answer:
        if not self.question:
            _keep_for_the_dashboard(run, explanation)
            return Answer(explanation.passed)
        from pydantic import ValidationError

        from harness.gate.review.asking import bundled

        try:
            bundle, unapproved = bundled(run, explanation, self.question, evidence)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))[:200]
            raise GoldenError(
                f"the run cannot be sent: {where}: {first['msg']}. Review it in parts."
            ) from None
        if self.file:
            bundle.save(self.file)
        client = self.question.client
        return Answer(explanation.passed, client.upload(bundle) if client else None, unapproved)


def connect(server: str) -> "Client":
    from harness.gate.review.client import Client

    return Client(server)


def start(project: Project, server: str | None, file: Path | None, base: str | None, trunk: bool) -> Review:
    """An empty `server`, as from an unset variable, is an error and not a way to skip review."""
    if server is None and not file:
        if trunk:
            raise GoldenError("--trunk only matters to a review. Add --server URL.")
        return Review()
    from harness.gate.review.asking import question

    if file and file.is_file():
        file.unlink()  # An earlier run's must not be uploaded for this one.
    return Review(question(project, None if server is None else connect(server), base, trunk), file)


def _keep_for_the_dashboard(run: Run, explanation: Explanation) -> None:
    """It is a convenience, so a folder that cannot be written changes no verdict."""
    with suppress(OSError, GoldenError, ValueError):  # Past a limit of the API, pydantic raises the last.
        if not (explanation.passed and run.selection.patterns):
            latest_run(run.project).unlink(missing_ok=True)
        if not explanation.passed:
            from harness.gate.review.asking import drift_alone

            run.project.state()
            drift_alone(run, explanation).save(latest_run(run.project))
