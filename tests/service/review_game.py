"""The moves of a team, each made in the product and in the model.

Git, the gate's reading of it and the service are real. Only the emitters are not: pins are written directly.
"""

import itertools
import random
import shutil
from collections import Counter, defaultdict
from compression import zstd
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import pytest
from sqlalchemy import func, insert, select

from harness.gate.review.api_models import Decision
from harness.history.git import git
from harness.pins import file
from harness.pins.db.connection import Database
from harness.pins.file import FamilyPins, Pin
from harness.project import config
from harness.service import accounts, decisions, maintenance, uploads
from harness.service.access import Caller, Role
from harness.service.errors import Forbidden
from harness.service.github.snapshots import Snapshots
from harness.service.github.trunk_history import TrunkHistory
from harness.service.models import AuditRow, ChangeRow, RunChangeRow, RunRow, TrunkReturnsRow

from .pinned_by_hand import CASES, OUTPUTS, RARE_OUTPUTS, RULES, content, upload_of
from .rule_four import Blessed, Model

PEOPLE = ("one", "two", "three")
CI = Caller("CI", None, {})
WEIGHTS = {"branch": 2, "bless": 4, "redo": 3, "drift": 3, "check": 3, "squash": 2, "land": 7, "revert": 5}
WEIGHTS |= {"approve": 6, "reject": 1, "revoke": 3, "prune": 1, "undo": 5, "fork": 2, "go_back": 2}


@dataclass
class Branch:
    name: str
    author: str
    base: dict
    pins: dict
    eras: Counter  # At its base.
    earlier: dict = field(default_factory=lambda: defaultdict(list))  # By case, the pins of its commits.
    blessed: dict = field(default_factory=lambda: defaultdict(list))  # The same, but a squash keeps them.
    pushes: list = field(default_factory=list)  # The uploads.


class Game:
    def __init__(self, root, database, github, seed):
        self.rare_outputs = itertools.cycle(RARE_OUTPUTS)
        self.texts, self.undoings = set(), itertools.cycle(["partly", "rebless"])
        self.github, self.pipelines = github, itertools.count(1)
        self.root, self.database, self.chance = root, database, random.Random(seed)
        self.model = Model(dict.fromkeys(CASES, Blessed("a", "0" * 12)))
        self.branches, self.runs, self.landings, self.reverted, self.seen = [], {}, [], [], Counter()
        (root / "golden.toml").write_text("")
        (root / "goldens/blessings").mkdir(parents=True)
        git(root, "init", "-q", "-b", "main")
        self.commit(self.model.trunk, "start")
        self.project = config.load(root)
        with database.write() as connection:
            accounts.set_project(connection, "test", "p")
            for name in (*PEOPLE, "lead"):
                accounts.add_account(connection, "test", name, [f"email:{name}@example.com"])

    def commit(self, pins, author, blessed=None):
        for pin in itertools.chain(pins.values(), *(blessed or {}).values()):
            (self.root / f"goldens/blessings/{pin.blessing}.json").write_text("A record")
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
            f"b{self.chance.getrandbits(32)}",
            self.chance.choice(PEOPLE),
            dict(trunk),
            dict(trunk),
            +self.model.eras,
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
        branch.blessed[case].append(pin)
        self.commit({case: pin}, branch.author)

    def bless(self):
        branch, case = self.on_a_branch(), self.chance.choice(CASES)
        self.pin(branch, case, self.blessed(self.other_output(branch, case)))
        self.upload(branch)

    def redo(self):
        """Cherry-picks reverted pins, with their blessings."""
        if self.reverted:
            branch, (case, path) = self.branch(), self.reverted.pop()
            for pin in path:
                if pin.output != branch.pins[case].output:
                    run = self.upload(branch, {case: pin.output})
                    if pin != path[-1]:  # Then only the chain's last link has no new approval.
                        self.decide("approve", run, case, "lead")
                    self.pin(branch, case, pin)
            self.fork(branch)

    def blessed(self, output):
        return Blessed(output, f"{self.chance.getrandbits(48):012x}")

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
        self.pin(branch, case, self.blessed(output))
        self.squash(branch) if self.chance.random() < 0.5 else self.upload(branch)

    def check(self):
        self.upload(self.on_a_branch())

    def squash(self, branch=None):
        """Into one commit, which is on today's trunk unless that has changed the same pins."""
        branch = branch or self.on_a_branch()
        own = self.own_pins(branch)
        if is_rebased := self.merges(branch):
            branch.base, branch.pins = dict(self.model.trunk), self.model.trunk | own
            branch.eras = +self.model.eras
        git(
            self.root,
            "reset",
            "-q",
            "--hard",
            "main" if is_rebased else git(self.root, "merge-base", "main", "@"),
        )
        branch.earlier = defaultdict(list, {case: [pin] for case, pin in own.items()})
        self.commit(own, branch.author, branch.blessed)
        self.upload(branch)

    def own_pins(self, branch):
        return {case: pin for case, pin in branch.pins.items() if pin != branch.base[case]}

    def merges(self, branch):
        return all(self.model.trunk[case] == branch.base[case] for case in self.own_pins(branch))

    def land(self, branch=None, squash=False):
        """By a squash, after which the old branch lives on, or by a merge. Says whether it landed."""
        branch = branch or self.on_a_branch()
        if not ((own := self.own_pins(branch)) and self.merges(branch)):
            return False
        run = self.upload(branch)
        for step in self.runs[run]:
            if self.model.state(step) == "pending":
                self.decide("approve", run, step.case, "lead")
        if any(self.model.state(step) != "approved" for step in self.runs[run]):
            return False
        git(self.root, "checkout", "-q", "main")
        self.landings.append((dict(self.model.trunk), {case: list(branch.blessed[case]) for case in own}))
        # The model has one line of history, so it cannot merge several pins across a revert.
        is_linear = branch.eras == +self.model.eras or all(len(each) < 2 for each in branch.earlier.values())
        if self.chance.random() < 0.6 or squash or not is_linear:
            self.commit(own, branch.author, branch.blessed)
            paths = {case: [pin] for case, pin in own.items()}
        else:
            git(self.root, "merge", "-q", "--no-ff", "--no-edit", branch.name)
            self.branches.remove(branch)
            paths = branch.earlier
        for case, path in paths.items():
            for pin in path:
                self.model.move_trunk(case, pin, branch.blessed[case] if pin == path[-1] else ())
        return True

    def revert(self, how="git revert"):
        if not self.landings:
            return
        before, paths = self.landings.pop()
        git(self.root, "checkout", "-q", "main")
        for case, path in paths.items():
            is_partial = how == "partly" and len(path) > 1
            pin = path[-2] if is_partial else before[case]
            pin = self.blessed(pin.output) if how == "rebless" else pin
            self.commit({case: pin}, "lead")
            self.model.move_trunk(case, pin)
            self.reverted.append((case, path[-1:] if is_partial else path[-2:]))

    def undo(self):
        """Lands an approved chain, undoes it in some way, and makes it again."""
        branch, case = self.branch(), self.chance.choice(CASES)
        for output in itertools.islice(self.rare_outputs, 2):
            if output == branch.pins[case].output:
                return
            self.decide("approve", self.upload(branch, {case: output}), case, "lead")
            self.pin(branch, case, self.blessed(output))
        self.fork(branch)
        if self.land(branch, squash=True):
            self.revert(how := next(self.undoings))
            self.redo()
            self.seen[f"a chain undone: {how}"] += 1

    def upload(self, branch, drift=()):
        drift = dict(drift)
        sent, texts = upload_of(self.project, drift, next(self.pipelines))
        self.texts.update(texts)
        uploads.take_texts(self.database, "p", map(zstd.compress, texts))
        branch.pushes.append(sent)
        run = uploads.take_run(self.database, CI, "p", sent)
        self.runs[run] = self.model.steps(branch.base, branch.pins, drift, branch.earlier, branch.author)
        self.compare()
        return run

    @contextmanager
    def aside(self):
        """A copy of the database, for a move that the game then forgets."""
        shutil.copy(self.database.url.database, copy := self.root.with_suffix(".copy"))
        with closing(Database(f"sqlite:///{copy}")) as database:
            yield database

    def fork(self, branch=None):
        """Sends a branch as a fork would, before and after the trunk's job has told of the reverts."""
        branch = branch or self.on_a_branch()
        run, honest = self.upload(branch), branch.pushes[-1]
        truth = {step.case: self.model.state(step) for step in self.runs[run]}
        future = {case: honest.returns.get(case, 0) + 1 for case in truth}
        trunk = TrunkHistory(
            Snapshots(self.github, "acme/compiler", ".", ()), git(self.root, "rev-parse", "main")
        )
        query = select(ChangeRow.subject, ChangeRow.state, ChangeRow.returns).join(RunChangeRow)
        for told in (honest.returns, {}) if truth else ():
            with self.aside() as database:
                with database.write() as connection:
                    for case, count in told.items():
                        row = {"project": "p", "subject": case, "position": 1, "returns": count}
                        connection.execute(insert(TrunkReturnsRow), row)
                sent = honest.model_copy(update={"returns": future})
                run = uploads.take_run(database, CI, "p", sent, trunk.untouched)
                with database.read() as connection:
                    found = connection.execute(query.where(RunChangeRow.run_id == run)).all()
            for case, state, count in found:
                assert state != "approved" or truth[case] == "approved"
                assert count != future[case]
                if state == "approved":
                    self.seen["a fork keeps an approval"] += 1
                elif count != told.get(case, 0) != honest.returns.get(case, 0):
                    self.seen["the trunk's job is late"] += 1

    def go_back(self):
        """Runs an earlier push's job again, and then forces the branch back to that commit."""
        branch = self.on_a_branch()
        self.upload(branch)
        newest, old = branch.pushes[-1].origin.head, self.chance.choice(branch.pushes)
        latest = select(RunRow.head).where(RunRow.is_latest, RunRow.branch == branch.name)
        with self.aside() as database:
            uploads.take_texts(database, "p", map(zstd.compress, self.texts))  # Some may be pruned.
            for pipeline, head in ((old.origin.pipeline, newest), (next(self.pipelines), old.origin.head)):
                sent = old.model_copy(update={"origin": old.origin.model_copy(update={"pipeline": pipeline})})
                uploads.take_run(database, CI, "p", sent)
                with database.read() as connection:
                    assert connection.scalars(latest).all() == [head]
        if old.origin.head != newest:
            self.seen["forced back"] += 1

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
