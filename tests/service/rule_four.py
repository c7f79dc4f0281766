"""A model of what approvals and rejections mean, with no git and no database.

An approval binds to a case, its old pin and its new output, until the trunk next reverts that case.
The trunk reverts a case when it goes back to an output that it had, or to a pin that a merged branch had.
A rejection binds to a case and its new output, until it is lifted.
"""

from collections import Counter, defaultdict
from typing import NamedTuple


class Blessed(NamedTuple):
    output: str
    blessing: str


class Step(NamedTuple):
    case: str
    old: Blessed
    new: str
    era: int  # How often the trunk had reverted the case.


class Model:
    def __init__(self, pins):
        self.trunk, self.eras = dict(pins), Counter()
        self.had = {case: {pin.output} for case, pin in pins.items()}
        self.merged = {case: {pin} for case, pin in pins.items()}
        self.revived = defaultdict(set)
        self.approvals, self.rejections = {}, {}  # By (reviewer, step), the decision's number.
        self.ways = defaultdict(set)  # By step, the pins that a branch had between its two ends.
        self.authors = defaultdict(set)

    def move_trunk(self, case, pin, by_way_of=()):
        if pin == (old := self.trunk[case]):
            return
        is_revived = pin in self.merged[case] - self.revived[case]
        self.eras[case] += is_revived or pin.output in self.had[case] - {old.output}
        self.revived[case].update({pin} & self.merged[case])
        self.trunk[case] = pin
        self.had[case].add(pin.output)
        self.merged[case].update([pin, *by_way_of])

    def steps(self, base, pins, drift, earlier_pins, author):
        """What a run of a branch asks to have approved."""
        found = []
        for case, pin in pins.items():
            whole = Step(case, base[case], drift.get(case, pin.output), self.eras[case])
            if whole.new != pin.output:
                found.append(whole._replace(old=pin))
                self.ways[whole].add(pin)
            elif whole.new != whole.old.output:
                found.append(whole)
                self.ways[whole].update(earlier_pins[case])
        for step in found:
            self.authors[step].add(author)
        return found

    def decide(self, action, reviewer, step, number):
        if action == "reject":
            self.approvals.pop((reviewer, step), None)
        (self.approvals if action == "approve" else self.rejections)[reviewer, step] = number

    def revoke(self, number):
        for decisions in (self.approvals, self.rejections):
            for key in [key for key, each in decisions.items() if each == number]:
                del decisions[key]

    def revocable(self, step):
        """The numbers of the decisions that stand on a step."""
        rejections = [n for (_, s), n in self.rejections.items() if (s.case, s.new) == (step.case, step.new)]
        return rejections + [number for (_, each), number in self.approvals.items() if each == step]

    def state(self, step):
        if self._is_rejected(step):
            return "rejected"
        return "approved" if self._leads(step, step.old, self.ways[step] - {step.old}) else "pending"

    def _is_rejected(self, step):
        return any((each.case, each.new) == (step.case, step.new) for _, each in self.rejections)

    def _leads(self, step, start, ways):
        """Whether approved steps lead from the pin `start` to the new output, by way of these pins."""
        reached = {
            link.new
            for _, link in self.approvals
            if link == step._replace(old=start, new=link.new) and not self._is_rejected(link)
        }
        onward = (pin for pin in ways if pin.output in reached)
        return step.new in reached or any(self._leads(step, pin, ways - {pin}) for pin in onward)
