"""A verdict on a terminal."""

from collections import Counter

from harness.causes.explanation import Explanation
from harness.pins.verdict import Status
from harness.report.terminal import Terminal
from harness.wording import counted, listed

_WORDS = {Status.DRIFT: "drifted", Status.NEW: "new", Status.REMOVED: "removed", Status.ERROR: "in error"}


def headline(explanation: Explanation, noun: str = "case") -> str:
    verdict = explanation.verdict
    counts, total = Counter(case.status for case in verdict.cases), counted(len(verdict.cases), noun)
    if verdict.passed:
        return f"{total}: " + ", ".join(
            f"{counts[s]:,} {s}" for s in (Status.MATCH, Status.COSMETIC) if counts[s]
        )
    figures = [(counts[status], word) for status, word in _WORDS.items()]
    figures.append(
        (sum(c.status is Status.COSMETIC and c.differs for c in verdict.cases), "changed cosmetically")
    )
    for check, word in (("invariant", "with a broken invariant"), ("parity", "without parity")):
        figures.append((sum(any(v.check == check for v in c.violations) for c in verdict.cases), word))
    figures = [(count, word) for count, word in figures if count]
    parts = [
        f"{count:,} {'' if at else f'of {total} '}{word}" for at, (count, word) in enumerate(figures)
    ] or [total]
    if verdict.changed_rules:
        parts.append(f"rules changed in {listed(sorted(verdict.changed_rules))}")
    if explanation.causes:
        parts.append(f"from {counted(len(explanation.causes), 'cause')}")
    return ", ".join(parts)


def inheritance(explanation: Explanation) -> str:
    """How the failing cases divide between the branch and its base. Empty if that was not asked."""
    if not explanation.base:
        return ""
    base, inherited = explanation.base[:10], len(explanation.inherited or ())
    if explanation.base_trouble:
        return f"all count as introduced, since the base {base} cannot be judged: {explanation.base_trouble}"
    introduced = sum(case.fails for case in explanation.verdict.cases) - inherited
    allowed = " and allowed" if inherited and explanation.allows_inherited else ""
    return f"{introduced:,} introduced, {inherited:,} inherited from {base}{allowed}"


def print_verdict(terminal: Terminal, explanation: Explanation, seconds: float, noun: str = "case") -> None:
    verdict = explanation.verdict
    word = ("PASS", "green bold") if explanation.passed else ("FAIL", "red bold")
    terminal.say(word, f"  {headline(explanation, noun)} ({seconds:.1f} s)")
    if division := inheritance(explanation):
        terminal.say(f"      {division}")
    if passing := [case.id for case in verdict.cases if case.status is Status.COSMETIC and not case.fails]:
        terminal.say((f"      cosmetic, which passes: {listed(passing, 2)}", "dim"))
    if verdict.passed:
        return
    from harness.report.causes import print_causes
    from harness.report.faults import print_faults

    terminal.say()
    print_causes(terminal, explanation)
    print_faults(terminal, [case for case in verdict.cases if case.is_unsound])
    for family in verdict.all_refused:
        terminal.say(
            ("EMPTY   ", "red bold"),
            f"every case of {family} is refused, so it tests nothing. Mend or delete it.",
        )
        terminal.say()
