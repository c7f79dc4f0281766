"""The probe that runs both sides of a case on emulated lanes."""

from collections.abc import Sequence

from harness import kinds
from harness.causes.evidence.emulation import Inputs, answers
from harness.causes.pairs import Pair
from harness.lanes import questions
from harness.lanes.verdicts import Behaviour
from harness.llvm.toolchains.settings import ToolchainSettings
from harness.session import Session


def behaviours(pairs: Sequence[Pair], settings: ToolchainSettings, session: Session) -> dict[str, Behaviour]:
    """By case."""
    cases = {
        pair.id: Inputs(pair.axes[0], [text for text in (pair.old, pair.new, pair.launches) if text])
        for pair in pairs
        if kinds.compiles(pair.kind)
    }
    found = answers(questions.behaviour, cases, settings, session, "Running")
    return {case: Behaviour.from_json(answer) for case, answer in found.items()}
