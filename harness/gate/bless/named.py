"""Which changes the ids of `rebless --cause` stand for."""

from collections.abc import Sequence

from harness.causes.explanation import Explanation
from harness.errors import GoldenError, nearest
from harness.gate import shown
from harness.gate.explain import explain_to_show
from harness.gate.run import Run, RunMode, run_gate
from harness.gate.shown import ShownReport
from harness.ids import Selection
from harness.wording import counted, listed


def as_shown(run: Run, explanation: Explanation, named: Sequence[str]) -> dict[str, list[str]]:
    """For each case that the ids cover, all the causes that it was shown with.

    It raises if an id is unknown, if a selected case now changes otherwise than the id says, or if the
    ids leave nothing to bless.
    """
    now = shown.report_of(explanation)
    reports = [now, *shown.reports(run.project, named)]
    if run.selection.patterns and not _ids(reports).issuperset(named):
        reports.append(_of_every_case(run))  # The id may come from a full run in another clone.
    found: dict[str, list[str]] = {}
    covered: set[str] = set()
    for cause in named:
        entries = [
            (case, each) for report in reports for case, each in report.items() if cause in each.causes
        ]
        if not entries:
            raise GoldenError(
                f"this drift has no cause {cause!r}. An id stands for the exact changes that its report "
                "showed, so the output or the pins have changed since, or that report was of other cases. "
                f"Run `check-golden` and review what it lists now. {nearest(cause, _ids([now]))}"
            )
        covered.update(case for case, _ in entries)
        same = [(case, each) for case, each in entries if case in now and now[case].change == each.change]
        if stale := sorted({case for case, _ in entries if case in now} - {case for case, _ in same}):
            raise GoldenError(
                f"cause {cause} no longer stands for what is emitted: {counted(len(stale), 'case')} changed "
                f"again since its report ({listed(stale)}). Nothing was blessed. Run `check-golden` and "
                "review what it lists now."
            )
        for case, each in same:
            options = found.get(case, each.causes), each.causes
            found[case] = min(options, key=lambda causes: len(set(causes).difference(named)))
    if not found:
        raise GoldenError(_nothing_left(run, named, sorted(covered)))
    return found


def _ids(reports: list[ShownReport]) -> set[str]:
    return {cause for report in reports for each in report.values() for cause in each.causes}


def _of_every_case(run: Run) -> ShownReport:
    mode = RunMode(without_engines=run.without_engines)
    return shown.report_of(explain_to_show(run_gate(run.project, run.session, Selection(), mode)))


def _nothing_left(run: Run, named: Sequence[str], covered: list[str]) -> str:
    subject = f"{'cause' if len(named) == 1 else 'causes'} {listed(named)}"
    if not any(case in run.selection for case in covered):
        return f"the patterns select no case of {subject} ({listed(covered)}). Widen them, or leave them out."
    return (
        f"nothing is left to bless of {subject}: the selected cases are blessed already, are inherited or "
        "no longer drift. `check-golden` lists what remains."
    )
