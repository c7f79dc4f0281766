"""The second emission, which catches output that would not be the same next time or elsewhere."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from harness import ids
from harness.causes.diff.findings import example
from harness.causes.diff.model import Row
from harness.emit.emission import emitting
from harness.emit.plan import Plan
from harness.emit.protocol import Keep, Mode, Task, Watching
from harness.gate.bless.choice import Choice
from harness.gate.explain import pair
from harness.gate.run import Run
from harness.history.git import Repository
from harness.ids import Selection
from harness.kinds import BUILT_IN
from harness.outcomes import INSTALLED, Digests, Failure, Outcome, Refusal, deciding, decoded, encoded
from harness.pins.verdict import Judged

# The first emission has seed 0. Under this one, most small sets of short words iterate differently.
_OTHER_SEED = 181

_UNSTEADY = (
    "a rule of {} holds a value that differs by run or by checkout. Work the value out inside the function."
)

Tools = dict[str, dict[str, str]]


def confirm(run: Run, choice: Choice) -> Tools:
    """Removes from `choice` the cases that come out differently. Returns the tools used, by flavor."""
    _refuse_paths(run, choice)
    cases = {name: case for name, case in (choice.taken | choice.refreshed).items() if case.outcome}
    if not cases:
        return {}
    with emitting(run.project, run.session, _OTHER_SEED, watching=Watching.EVERYTHING) as emission:
        _refuse_unsteady_rules(run, choice, emission.plan)
        tasks = _reordered(emission.plan.select(cases, _digests(run, cases)), emission.plan)
        answers = list(
            emission.answers(tasks, Mode(Keep.CHANGED, True, run.without_engines), "Emitting again")
        )

    tools: Tools = defaultdict(dict)
    unsteady: dict[str, tuple[Judged, Outcome]] = {}
    absent = [
        Outcome(name, Failure("it was not declared")) for name in cases.keys() - {a.id for a in answers}
    ]
    for again in answers + absent:
        if (case := cases.get(again.id)) and case.outcome:
            _add_tools(tools[ids.axes_of(again.id)[1]], again.tools)
            if (
                deciding(again.content, case.exact) != deciding(case.outcome.content, case.exact)
                or again.violations
            ):
                unsteady.setdefault(ids.family_of(case.id), (case, again))
            elif again.content != case.outcome.content:
                choice.refreshed.pop(case.id, None)  # Its raw digest would never match anyway.
    # The whole family is refused, since its other cases may have matched by luck.
    for family, (case, again) in unsteady.items():
        message = (
            f"{case.id} failed when it was emitted again in a fresh process. Fix the error below."
            if isinstance(again.content, Failure)
            else f"{family} is nondeterministic: a fresh process, with another hash seed and order, emitted "
            f"{case.id} differently. Make it deterministic, scrub what varies, or set `isolate`."
        )
        choice.refuse(message, _chosen(choice, family), _difference(run, case, again))
    for found in tools.values():
        found |= {f"engine {name}": "left out" for name in run.without_engines}
    return {flavor: dict(sorted(found.items())) for flavor, found in sorted(tools.items()) if found}


def _add_tools(known: dict[str, str], more: Mapping[str, str]) -> None:
    installed = {name for each in (known, more) for name in each.get(INSTALLED, "").split()}
    known |= more
    if INSTALLED in known:
        known[INSTALLED] = " ".join(sorted(installed))


def _chosen(choice: Choice, family: str) -> list[str]:
    return [name for name in choice.taken | choice.refreshed if ids.family_of(name) == family]


def families_with_steady_rules(run: Run, choice: Choice, families: Iterable[str]) -> set[str]:
    """Those whose rules a fresh process finds too. For each of the others, `choice` gets an objection."""
    with emitting(run.project, run.session, _OTHER_SEED) as emission:
        unsteady = {name: _unsteady_rules(run, name, emission.plan) for name in families}
    for name, rows in unsteady.items():
        if rows and not any(each.message == _UNSTEADY.format(name) for each in choice.objections):
            choice.refuse(_UNSTEADY.format(name), [], rows)
    return {name for name, rows in unsteady.items() if not rows}


def _refuse_unsteady_rules(run: Run, choice: Choice, again: Plan) -> None:
    for name in sorted(run.plan.families.keys() & map(ids.family_of, choice.taken | choice.refreshed)):
        if rows := _unsteady_rules(run, name, again):
            choice.refuse(_UNSTEADY.format(name), _chosen(choice, name), rows)


def _unsteady_rules(run: Run, name: str, again: Plan) -> list[Row]:
    """Rules are pinned too, so they must be the same in the next run and in another checkout."""
    checkout, family = _checkout(run.project.root), run.plan.families[name]
    other = again.families.get(name, family).rules
    return [
        Row("!", f"rule {key} {value}")
        for key, value in family.rules.items()
        if other.get(key) != value or checkout.search(value) or checkout.search(value.replace("\\", ""))
    ]


def _digests(run: Run, cases: Mapping[str, Judged]) -> dict[str, Digests]:
    contents = {name: case.outcome.content for name, case in cases.items() if case.outcome}
    return {name: content for name, content in contents.items() if isinstance(content, Digests)}


def _reordered(tasks: list[Task], plan: Plan) -> list[Task]:
    """Orders the tasks so that each follows other cases than the first time, which exposes leaked state.

    A family's cases run backwards, after a few unchanged siblings. A family's only case runs twice.
    """
    changed: dict[str, list[Task]] = defaultdict(list)
    for task in reversed(tasks):
        changed[task.family].append(task)
    planned: dict[str, list[Task]] = defaultdict(list)
    for task in plan.select(Selection()):
        planned[task.family].append(task)
    ordered = []
    for family, members in changed.items():
        if not plan.families[family].isolate:
            siblings = _siblings(members[0], planned[family], {task.id for task in members})
            members = siblings + members if siblings or len(members) > 1 else members * 2
        ordered += members
    return ordered


def _siblings(task: Task, family: list[Task], changed: set[str]) -> list[Task]:
    """Unchanged cases: one of another arch, one of another flavor, the first, and the one just before."""
    others = [each for each in family if each.id not in changed]
    at = next(at for at, each in enumerate(family) if each.id == task.id)
    found = [
        *[each for each in others if each.arch != task.arch][:1],
        *[each for each in others if each.flavor != task.flavor][:1],
        *others[:1],
        *[each for each in family[:at] if each.id not in changed][-1:],
    ]
    return list({each.id: each for each in found}.values())


def _difference(run: Run, case: Judged, again: Outcome) -> Iterator[Row]:
    assert case.outcome
    if case.outcome.artifact and again.artifact:
        diff = pair(run, case.id, case.outcome.artifact, again.artifact).diff()
        for edit in diff.edits[:3]:
            yield from example(diff, edit).rows
        return
    for sign, outcome in (("-", case.outcome), ("+", again)):
        match outcome.content:
            case Refusal(reason):
                yield Row(sign, f"refused: {reason}")
            case Failure(message):
                yield Row(sign, f"error: {message}")
            case _:
                yield Row(sign, "; ".join(each.message for each in outcome.violations) or "emitted")


def _refuse_paths(run: Run, choice: Choice) -> None:
    checkout = _checkout(run.project.root)
    found: dict[str, str] = {}
    for name, case in (choice.taken | choice.refreshed).items():
        content, artifact = (case.outcome.content, case.outcome.artifact) if case.outcome else (None, None)
        text = artifact.text() if artifact else content.reason if isinstance(content, Refusal) else ""
        if not checkout.search(text):
            continue
        if name in choice.refreshed:
            del choice.refreshed[name]  # Its raw digest would differ in every other checkout.
            continue
        if artifact and not case.exact:
            own = artifact.canonical
            text = decoded(own.read_bytes()) if own else BUILT_IN[run.plan.output(name).kind].canonical(text)
        if match := checkout.search(text):
            start = text.rfind("\n", 0, match.start()) + 1
            found[name] = text[max(start, match.start() - 60) : match.end() + 80].partition("\n")[0]
    if found:
        message = "the output holds this checkout's path, so it would fail anywhere else. Remove or scrub it."
        choice.refuse(message, found, [Row("!", next(iter(found.values())))])


@cache
def _checkout(root: Path) -> re.Pattern[str]:
    """The checkout's path as it is, and as LLVM and JSON escape it."""
    repository = Repository.of(root)
    folder = repository.top if repository else root.resolve()
    path = str(folder)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda m: b"\\%02X" % m[0][0], encoded(path)).decode()
    forms = "|".join(map(re.escape, {path, escaped, json.dumps(path)[1:-1]}))
    # A checkout at `/src` must not match `/usr/src`, and one at `/` must match nothing.
    before = {1: "(?!)", 2: r"(?<![\w.])"}.get(len(folder.parts), "")
    return re.compile(rf"{before}(?:{forms})(?![-\w])", re.IGNORECASE if escaped != path else 0)
