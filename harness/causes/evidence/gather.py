"""Runs every probe on the changed cases of an explanation."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from harness.causes.evidence.behaviour import behaviours
from harness.causes.evidence.machine_code import machine_code
from harness.causes.evidence.model import Evidence
from harness.causes.evidence.tally import assessed
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.grouping.cause import Cause
from harness.causes.pairs import Pair
from harness.causes.risk import Risk, best, risk_of, worst
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.settings import ToolchainSettings
from harness.session import Session


def with_evidence(
    explanation: Explanation,
    settings: ToolchainSettings,
    session: Session,
    extent: Extent,
    only: Collection[str] | None = None,
) -> Explanation:
    """It comes back assessed. With `only`, the probes run on those cases alone."""
    if (extent := extent.resolved()) is Extent.NONE:
        return assessed(explanation)
    pairs = _pairs(explanation, only)
    # Every case is run, even when only a sample is compiled.
    explanation = _with_probe(explanation, "behaviour", behaviours(pairs, settings, session))
    with Compilers(settings) as compilers:
        code = machine_code(_riskiest_first(explanation), pairs, compilers, session, extent)
    return assessed(_with_probe(explanation, "machine_code", code))


def with_behaviour(explanation: Explanation, settings: ToolchainSettings, session: Session) -> Explanation:
    """Like `with_evidence`, but it compiles nothing."""
    found = behaviours(_pairs(explanation, None), settings, session)
    return assessed(_with_probe(explanation, "behaviour", found))


def _riskiest_first(explanation: Explanation) -> Explanation:
    """A sample's budget may not reach every cause, and goes to them in this order."""
    risks = {case: risk_of(each) for case, each in explanation.evidence.items()}

    def ranks(cause: Cause) -> tuple[int, int]:
        found = {risks.get(case, Risk.UNKNOWN) for case in cause.cases}
        return worst(found).rank, best(found).rank

    return replace(explanation, causes=sorted(explanation.causes, key=ranks))


def _pairs(explanation: Explanation, only: Collection[str] | None) -> list[Pair]:
    cases = explanation.causes_of if only is None else only
    return [explanation.pairs[case] for case in cases if case in explanation.pairs]


def _with_probe(explanation: Explanation, probe: str, found: Mapping[str, Any]) -> Explanation:
    evidence = dict(explanation.evidence)
    for case, each in found.items():
        evidence[case] = replace(evidence.get(case, Evidence()), **{probe: each})
    return replace(explanation, evidence=evidence)
