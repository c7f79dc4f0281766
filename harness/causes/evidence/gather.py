"""Runs every probe on the changed cases of an explanation."""

from collections.abc import Collection
from dataclasses import replace

from harness.causes.evidence.machine_code import machine_code
from harness.causes.evidence.model import Evidence
from harness.causes.evidence.tally import assessed
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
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
    extent = extent.resolved()
    cases = () if extent is Extent.NONE else explanation.causes_of if only is None else only
    pairs = [explanation.pairs[case] for case in cases if case in explanation.pairs]
    with Compilers(settings) as compilers:
        code = machine_code(explanation, pairs, compilers, session, extent)
    evidence = dict(explanation.evidence)
    for case in code:
        evidence[case] = replace(evidence.get(case, Evidence()), machine_code=code[case])
    return assessed(replace(explanation, evidence=evidence))
