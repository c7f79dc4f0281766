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
from harness.causes.pairs import Pair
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
    """With `only`, the probes run on those cases alone."""
    if (extent := extent.resolved()) is Extent.NONE:
        return explanation
    explanation = with_behaviour(explanation, settings, session, only)
    with Compilers(settings) as compilers:
        code = machine_code(explanation, _pairs(explanation, only), compilers, session, extent)
    return _with_probe(explanation, "machine_code", code)


def with_behaviour(
    explanation: Explanation,
    settings: ToolchainSettings,
    session: Session,
    only: Collection[str] | None = None,
) -> Explanation:
    """Every case is run, even when only a sample is compiled."""
    return _with_probe(explanation, "behaviour", behaviours(_pairs(explanation, only), settings, session))


def _pairs(explanation: Explanation, only: Collection[str] | None) -> list[Pair]:
    cases = explanation.causes_of if only is None else only
    return [explanation.pairs[case] for case in cases if case in explanation.pairs]


def _with_probe(explanation: Explanation, probe: str, found: Mapping[str, Any]) -> Explanation:
    evidence = dict(explanation.evidence)
    for case, each in found.items():
        evidence[case] = replace(evidence.get(case, Evidence()), **{probe: each})
    return assessed(replace(explanation, evidence=evidence))
