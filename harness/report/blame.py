"""Blame on a terminal, and as JSON."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from harness.causes.explanation import Explanation
from harness.gate.result import Result
from harness.gate.revisions.blame import SETUP_ADVICE, Blame, Culprit
from harness.report import json
from harness.report.causes import print_causes
from harness.report.faults import INDENT, print_cases
from harness.report.terminal import Terminal
from harness.wording import counted, listed


def print_blame(terminal: Terminal, blame: Blame) -> None:
    for culprit in blame.culprits:
        cases = [case.id for case in culprit.explanation.verdict.cases]
        if commit := culprit.commit:
            terminal.say((f"commit {commit.sha[:10]}", "yellow bold"), "  ", (commit.subject, "bold"))
            request = f", pull request #{commit.pull_request}" if commit.pull_request else ""
            terminal.say(f"{INDENT}{commit.author}, {commit.date}{request}")
        else:
            terminal.say(("uncommitted edits", "yellow bold"), ", or files that git does not keep")
        if culprit.skipped:
            span = f"{culprit.skipped[0].sha[:10]}^..{commit.sha[:10] if commit else 'HEAD'}"
            terminal.say(f"{INDENT}or any of the range {span}, since these do not build and were skipped:")
            print_cases(terminal, [f"  {c.sha[:10]}  {c.subject} ({c.author})" for c in culprit.skipped], 10)
            print_cases(terminal, [f"why: {why}" for why in dict.fromkeys(culprit.why_skipped.values())], 3)
            terminal.say(f"{INDENT}{SETUP_ADVICE}")
        others = {
            _name(other): None for case in cases for other in blame.by_case[case] if other is not culprit
        }
        shared = sum(len(blame.by_case[case]) > 1 for case in cases)
        also = f"; {shared:,} also moved by {listed(list(others))}" if shared else ""
        terminal.say(f"{INDENT}moved {counted(len(cases), 'case')}{also}")
        terminal.say()
        print_causes(terminal, culprit.explanation)
    by_reason = defaultdict(list)
    for case, why in sorted(blame.untraced.items()):
        by_reason[why].append(case)
    for why, cases in by_reason.items():
        terminal.say(("UNTRACED", "yellow bold"), f" {why}")
        print_cases(terminal, cases)
        terminal.say()


def _name(culprit: Culprit) -> str:
    return culprit.commit.sha[:10] if culprit.commit else "uncommitted edits"


def report(explanation: Explanation, blame: Blame, caveats: Sequence[str] = ()) -> json.Json:
    found = json.report(Result(explanation, tool_caveats=tuple(caveats)))
    for case in found["cases"]:
        culprits = blame.by_case.get(case["id"], ())
        if culprits or case["id"] in blame.untraced:
            commits = [each.commit.sha for each in culprits if each.commit]
            case |= {
                "commit": commits[-1] if commits else None,
                "commits": commits,
                "skipped": [commit.sha for each in culprits for commit in each.skipped],
                "uncommitted": any(not each.commit for each in culprits),
                "untraced": blame.untraced.get(case["id"]),
            }
    return found | {"commits": [_culprit(each) for each in blame.culprits], "emissions": blame.emissions}


def _culprit(culprit: Culprit) -> json.Json:
    fields = asdict(culprit.commit) if culprit.commit else {"sha": None, "subject": _name(culprit)}
    return {
        "commit": fields.pop("sha"),
        **fields,
        "skipped": [commit.sha for commit in culprit.skipped],
        "why_skipped": dict(culprit.why_skipped),
        "cases": [case.id for case in culprit.explanation.verdict.cases],
        "causes": json.causes(culprit.explanation),
    }
