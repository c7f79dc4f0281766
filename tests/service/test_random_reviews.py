"""Random branches, blessings, squashes, reverts, decisions and prunes must agree with a simple model.

Git, the gate's reading of it and the service are real. Only the emitters are not: pins are written directly.
"""

import os
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pytest
import zstandard
from sqlalchemy import func, select

from harness.gate.review.api_models import Decision, RunUpload
from harness.gate.review.base import base_at, returns, via
from harness.gate.review.origin import origin
from harness.history.git import Repository, git
from harness.ids import Selection
from harness.outcomes import Digests, render_content, sha256
from harness.pins import file
from harness.pins.changes import proposals
from harness.pins.db.connection import Database
from harness.pins.file import FamilyPins, Pin
from harness.pins.goldens import Goldens
from harness.project import config
from harness.service import accounts, decisions, maintenance, uploads
from harness.service.access import Caller, Role
from harness.service.errors import Forbidden
from harness.service.models import AuditRow, ChangeRow, RunChangeRow, RunRow

from .rule_four import Blessed, Model

CASES, OUTPUTS, PEOPLE = ("f/-/-/-", "g/-/-/-"), "abcd", ("one", "two", "three")
RULES = {"kind": "text", "canonicalizer": "text 1"}
WEIGHTS = {"branch": 2, "bless": 4, "redo": 3, "drift": 3, "check": 3, "squash": 2, "land": 7, "revert": 5}
WEIGHTS |= {"approve": 6, "reject": 1, "revoke": 3, "prune": 1}


def content(output):
    return Digests(*[sha256(output.encode())] * 2)


@dataclass
class Branch:
    name: str
    author: str
    base: dict
    pins: dict
    earlier: dict = field(default_factory=lambda: defaultdict(list))  # By case, the pins of its commits.


class Game:
    def __init__(self, root, database, seed):
        self.root, self.database, self.chance = root, database, random.Random(seed)
        self.model = Model(dict.fromkeys(CASES, Blessed("a", "0" * 12)))
        self.branches, self.runs, self.landings, self.reverted, self.seen = [], {}, [], [], Counter()
        (root / "golden.toml").write_text("")
        (root / "goldens").mkdir()
        git(root, "init", "-q", "-b", "main")
        self.commit(self.model.trunk, "start")
        self.project = config.load(root)
        with database.write() as connection:
            accounts.set_project(connection, "test", "p")
            for name in (*PEOPLE, "lead"):
                accounts.add_account(connection, "test", name, [f"email:{name}@example.com"])

    def commit(self, pins, author):
        for case, pin in pins.items():
            pinned = FamilyPins(RULES, "0" * 12, {case: Pin(content(pin.output), pin.blessing)})
            (self.root / f"goldens/{case[0]}.pins").write_text(file.render(case[0], pinned))
        git(self.root, "add", "-A")
        message = f"{self.chance.random()}"
        git(self.root, "commit", "-q", "--allow-empty", "-m", message, f"--author=A <{author}@example.com>")

    def on_a_branch(self):
        branch = self.chance.choice(self.branches[-3:]) if self.branches else self.branch()
        git(self.root, "checkout", "-q", branch.name)
        return branch

    def branch(self):
        trunk = self.model.trunk
        branch = Branch(
            f"b{self.chance.getrandbits(32)}", self.chance.choice(PEOPLE), dict(trunk), dict(trunk)
        )
        git(self.root, "checkout", "-q", "-b", branch.name, "main")
        self.commit({}, branch.author)
        self.branches.append(branch)
        return branch

    def other_output(self, branch, case):
        return self.chance.choice([each for each in OUTPUTS if each != branch.pins[case].output])

    def pin(self, branch, case, pin):
        branch.pins[case] = pin
        branch.earlier[case].append(pin)
        self.commit({case: pin}, branch.author)

    def bless(self):
        branch, case = self.on_a_branch(), self.chance.choice(CASES)
        self.pin(
            branch, case, Blessed(self.other_output(branch, case), f"{self.chance.getrandbits(48):012x}")
        )
        self.upload(branch)

    def redo(self):
        """Cherry-picks a reverted pin, with its blessing."""
        if self.reverted:
            self.pin(branch := self.branch(), *self.reverted.pop())
            self.upload(branch)

    def drift(self):
        """A reviewer may approve the drift, and then the author blesses it."""
        branch, case = self.on_a_branch(), self.chance.choice(CASES)
        if own := self.own_pins(branch):  # Drift from the branch's own pin is the second link of a chain.
            case, run = self.chance.choice(sorted(own)), self.upload(branch)
            if any(step.case == case for step in self.runs[run]):
                self.decide("approve", run, case)
        output = self.other_output(branch, case)
        run = self.upload(branch, {case: output})
        self.decide(self.chance.choice(["approve", "approve", "approve", "reject"]), run, case)
        self.pin(branch, case, Blessed(output, f"{self.chance.getrandbits(48):012x}"))
        self.squash(branch) if self.chance.random() < 0.5 else self.upload(branch)

    def check(self):
        self.upload(self.on_a_branch())

    def squash(self, branch=None):
        """Into one commit, which is on today's trunk unless that has changed the same pins."""
        branch = branch or self.on_a_branch()
        own = self.own_pins(branch)
        if is_rebased := self.merges(branch):
            branch.base, branch.pins = dict(self.model.trunk), self.model.trunk | own
        git(
            self.root,
            "reset",
            "-q",
            "--hard",
            "main" if is_rebased else git(self.root, "merge-base", "main", "@"),
        )
        branch.earlier = defaultdict(list, {case: [pin] for case, pin in own.items()})
        self.commit(own, branch.author)
        self.upload(branch)

    def own_pins(self, branch):
        return {case: pin for case, pin in branch.pins.items() if pin != branch.base[case]}

    def merges(self, branch):
        return all(self.model.trunk[case] == branch.base[case] for case in self.own_pins(branch))

    def land(self):
        """By a squash, after which the old branch lives on, or by a merge."""
        branch = self.on_a_branch()
        if not ((own := self.own_pins(branch)) and self.merges(branch)):
            return
        run = self.upload(branch)
        for step in self.runs[run]:
            if self.model.state(step) == "pending":
                self.decide("approve", run, step.case, "lead")
        if any(self.model.state(step) != "approved" for step in self.runs[run]):
            return
        git(self.root, "checkout", "-q", "main")
        if self.chance.random() < 0.6:
            self.commit(own, branch.author)
        else:
            git(self.root, "merge", "-q", "--no-ff", "--no-edit", branch.name)
            self.branches.remove(branch)
        self.landings.append((dict(self.model.trunk), own))
        for case, pin in own.items():
            self.model.move_trunk(case, pin)

    def revert(self):
        if self.landings:
            before, own = self.landings.pop()
            git(self.root, "checkout", "-q", "main")
            self.commit({case: before[case] for case in own}, "lead")
            for case, pin in own.items():
                self.model.move_trunk(case, before[case])
                self.reverted.append((case, pin))

    def upload(self, branch, drift=()):
        drift, repository, pinned = (
            dict(drift),
            Repository.of(self.root),
            Goldens(self.project.goldens).read_all(),
        )
        base, rules = base_at(self.project, repository, "main", pinned), dict.fromkeys(pinned, RULES)
        emitted = {case: content(output) for case, output in drift.items()}
        found = [
            each
            for name, here in pinned.items()
            for each in proposals(
                name,
                base.pinned[name],
                here,
                RULES,
                {c: e for c, e in emitted.items() if c[0] == name},
                Selection(),
            )
        ]
        files = [
            {name: file.render(name, each).encode() for name, each in side.items()}
            for side in (pinned, base.pinned)
        ]
        texts = [*files[0].values(), *files[1].values(), *(output.encode() for output in OUTPUTS)]
        uploads.take_texts(self.database, "p", map(zstandard.compress, texts))
        pins, base_pins = ({name: sha256(text) for name, text in side.items()} for side in files)
        sent = RunUpload(
            origin=origin(self.project, base, False),
            passed=not drift,
            cases=len(CASES),
            rules=rules,
            pins=pins,
            base_pins=base_pins,
            emitted={case: render_content(each) for case, each in emitted.items()},
            returns=returns(repository, base.tips, found, rules),
            via=via(base, found, rules),
        )
        run = uploads.take_run(self.database, Caller("CI", None, {}), "p", sent)
        self.runs[run] = self.model.steps(branch.base, branch.pins, drift, branch.earlier, branch.author)
        self.compare()
        return run

    def a_step(self):
        steps = [(run, step) for run, steps in self.runs.items() for step in steps]
        return self.chance.choice(steps[-8:]) if steps else (None, None)

    def send(self, who, run, **decision):
        caller = Caller(who, who, {"p": Role.ADMIN})
        decisions.decide(self.database, caller, "p", run, Decision(comment="Why", **decision))
        with self.database.read() as connection:
            return connection.scalar(select(func.max(AuditRow.id)))

    def decide(self, action, run, case, who=None):
        who, step = who or self.chance.choice(PEOPLE), next(s for s in self.runs[run] if s.case == case)
        if action == "approve" and who in self.model.authors[step]:
            self.seen["own change"] += 1
            with pytest.raises(Forbidden):
                self.send(who, run, action=action, cases=[case])
        else:
            self.model.decide(action, who, step, self.send(who, run, action=action, cases=[case]))
        self.compare()

    def approve(self, action="approve"):
        run, step = self.a_step()
        if step:
            self.decide(action, run, step.case)

    def reject(self):
        self.approve("reject")

    def revoke(self):
        run, step = self.a_step()
        if step and (numbers := self.model.revocable(step)):
            self.send("lead", run, action="revoke", decision=(number := self.chance.choice(numbers)))
            self.model.revoke(number)
            self.compare()

    def prune(self):
        maintenance.prune(self.database, "test", 0)
        with self.database.read() as connection:
            self.runs = {run: self.runs[run] for run in sorted(connection.scalars(select(RunRow.id)))}
        self.compare()

    def compare(self):
        """Every change of every run that is still there, old runs too."""
        query = select(RunChangeRow.run_id, ChangeRow.subject, ChangeRow.state).join(ChangeRow)
        with self.database.read() as connection:
            states = {(run, case): state for run, case, state in connection.execute(query)}
            passed = set(connection.scalars(select(RunRow.id).where(RunRow.verdict == "pass")))
        steps = {(run, step.case): step for run, steps in self.runs.items() for step in steps}
        assert states == {key: self.model.state(step) for key, step in steps.items()}
        assert not {run for (run, _), state in states.items() if state != "approved"} & passed
        for key, step in steps.items():
            decided = {each for _, each in (*self.model.approvals, *self.model.rejections)}
            if step not in decided and states[key] != "pending":
                self.seen[f"{states[key]} by way of another change"] += 1
            if states[key] == "pending" and step._replace(era=step.era - 1) in decided:
                self.seen["made again after a revert"] += 1


def test_no_wrong_pass_and_no_lost_decision(tmp_path, monkeypatch, empty):
    """GOLDEN_TEST_GAMES plays more games than the one."""
    games = int(os.environ.get("GOLDEN_TEST_GAMES", 1))
    for name in [name for name in os.environ if name not in empty.env]:
        monkeypatch.delenv(name)  # CI's variables would make each run one of a pull request.
    for name, value in empty.env.items():
        monkeypatch.setenv(name, value)
    seen = Counter()
    for seed in range(games):
        (root := tmp_path / f"game{seed}").mkdir()
        with Database(f"sqlite:///{root}.db").opened() as database:
            game = Game(root, database, seed)
            for move in game.chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=70):
                getattr(game, move)()
        seen += game.seen
    assert len(seen) == 4, f"the games must reach every hard situation, but reached only {seen}"
