"""Adds ptxas' figures to PTX, and keeps them with LLVM's answers."""

import subprocess
from functools import partial

from harness.llvm.targets.nvptx import ptxas
from harness.llvm.toolchains.cache import Cache, Cacheable
from harness.llvm.toolchains.llvm_answers import Assembly, Unavailable
from harness.outcomes import encoded, sha256

_PIPELINE = 1  # Raise it whenever the same ptxas would give any text another report.


def with_report(assembly: str, cache: Cache) -> str:
    """Each ptxas is tried in turn, since each release knows other archs."""
    reasons = []
    for program in ptxas.installed():
        key = sha256(encoded(f"ptxas {_PIPELINE} {program.identity}\n{assembly}"))
        match cache.answer(key, partial(_ask, program, assembly)).result:
            case Assembly(report):
                return _commented(assembly, report)
            case Unavailable(reason):
                reasons.append(reason)
    return _commented(assembly, ptxas.NOT_MEASURED + [*reasons, ptxas.MISSING][0])


def _ask(program: ptxas.Ptxas, assembly: str) -> Cacheable:
    try:
        return Cacheable(Assembly("\n".join(program.report(assembly))))
    except ptxas.CannotMeasure as error:
        return Cacheable(Unavailable(str(error)), lasting=False)
    except subprocess.TimeoutExpired as error:
        return Cacheable(Unavailable(f"ptxas did not finish in {error.timeout:g} s"), lasting=False)
    except OSError as error:
        return Cacheable(Unavailable(f"ptxas did not start ({error.strerror})"), lasting=False)


def _commented(assembly: str, report: str) -> str:
    return "".join([assembly, "\n", *(f"{ptxas.REPORT}{line}\n" for line in report.split("\n"))])
