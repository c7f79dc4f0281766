"""Blessings and pins on a terminal."""

from collections.abc import Iterable

from harness.lanes.verdicts import WORST_FIRST
from harness.outcomes import Content, Failure, Refusal
from harness.pins.blessing import Blessing
from harness.pins.verdict import Judged, Status
from harness.report.terminal import Terminal


def brief(content: Content | None) -> str:
    if content is None:
        return "removed"
    if isinstance(content, Refusal):
        return f"refused: {content.reason}"
    return f"raw {content.raw[:12]}  canonical {content.canonical[:12]}"


def print_pin_and_output(terminal: Terminal, case: Judged) -> None:
    terminal.say(f"pinned:   {brief(case.pin.content) if case.pin else 'nothing'}")
    if case.outcome and not isinstance(case.outcome.content, Failure) and case.status is not Status.MATCH:
        terminal.say(f"emitted:  {brief(case.outcome.content)}")
    terminal.say()


def results_of(blessings: Iterable[Blessing]) -> str:
    """What running their cases on emulated lanes found, the worst first. It is empty if none was run."""
    tables = [table for blessing in blessings for table in blessing.behaviour.values()]
    counts = {verdict: sum(table.get(verdict, 0) for table in tables) for verdict in WORST_FIRST}
    return ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items() if count)


def print_blessing(terminal: Terminal, blessing: Blessing, committed_in: str | None = None) -> None:
    terminal.say((f"blessing {blessing.id}", "yellow bold"))
    commit = f"{blessing.commit[:12]}{' with uncommitted edits' * blessing.dirty}" if blessing.commit else ""
    fields = [
        ("Author", blessing.author),
        ("Date", blessing.time.isoformat(" ", "seconds")),
        ("Sources", commit),
        ("Commit", committed_in and committed_in[:12]),
        ("Link", blessing.link),
        ("Host", blessing.host),
    ]
    for flavor, tools in blessing.tools.items():
        versions = ", ".join(f"{name} {version}" for name, version in tools.items() if version)
        fields.append(("Tools", f"{flavor}: {versions}"))
    for flavor, how in blessing.verified.items():
        done = f"{how.get('verified')} by {how.get('toolchain')}, " if how.get("verified") else ""
        fields.append(("Verified", f"{flavor}: {done}{how.get('not_verified')} not verified"))
    fields.append(("Results", results_of([blessing])))
    for name, value in fields:
        if value:
            terminal.say(f"{name + ':':10}{value}")
    terminal.say()
    for line in blessing.reason.splitlines():
        terminal.say(f"    {line}")
    terminal.say()
