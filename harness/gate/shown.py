"""The causes that this checkout last showed for each case, which is what a cause's id stands for."""

import json
from contextlib import suppress

from harness.causes.explanation import Explanation
from harness.files import locked, write_atomically
from harness.outcomes import deciding
from harness.pins.verdict import Judged
from harness.project.config import STATE, Project

_FILE = "shown.json"


def cases(project: Project) -> list[str]:
    return list(_read(project))


def remember(project: Project, explanation: Explanation, is_shown: bool) -> None:
    """A run that shows nothing only adds the cases that are not known yet."""
    with suppress(OSError), locked(project.state()):
        known = _read(project)
        for case in explanation.verdict.cases:
            if not (causes := explanation.causes_of.get(case.id)):
                known.pop(case.id, None)
            elif is_shown or known.get(case.id, [""])[0] != _change(case):
                known[case.id] = [_change(case), *(cause.id for cause in causes)]
        write_atomically(project.state() / _FILE, json.dumps(known))


def causes(project: Project, explanation: Explanation) -> dict[str, list[str]]:
    """By case. Grouping depends on the other cases, so a part of a drift can be grouped otherwise."""
    known, found = _read(project), {}
    for case in explanation.verdict.cases:
        if now := explanation.causes_of.get(case.id):
            change, *earlier = known.get(case.id, [""])
            found[case.id] = earlier if change == _change(case) else [cause.id for cause in now]
    return found


def _change(case: Judged) -> str:
    return repr([deciding(side.content, case.exact) for side in (case.pin, case.outcome) if side])


def _read(project: Project) -> dict[str, list[str]]:
    with suppress(OSError, ValueError, AttributeError, TypeError):
        known = json.loads((project.root / STATE / _FILE).read_bytes())
        return {case: list(map(str, entry)) for case, entry in known.items() if len(entry) > 1}
    return {}
