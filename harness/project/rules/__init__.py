"""A family's rules, as the header of its pin file spells them."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from harness import ids, kinds
from harness.functions import Function, name_of, resolved
from harness.project.config import Project
from harness.project.declare import Family
from harness.project.rules.fingerprint import Fingerprints, RuleInputs
from harness.project.rules.former import former_fingerprint
from harness.project.scrub import Scrub

_Name = Callable[[Callable[..., Any]], str]


class RuleWriter:
    """`unwatched` hides from the cache that sources are read, so that no family depends on another's."""

    def __init__(self, project: Project, unwatched: Callable[[], AbstractContextManager[None]]) -> None:
        self._project, self._unwatched = project, unwatched
        self._named: list[Callable[..., Any]] = []  # The user's functions in the family under way.
        self._fingerprints = Fingerprints(
            project.root, unwatched, (each.env for each in project.flavors.values())
        )

    def rules(self, family: Family) -> tuple[dict[str, str], RuleInputs | None]:
        """Also what its functions may read, or None if none is the user's."""
        self._named = []
        rules = self._common(family, self._fingerprint, self._scrub)
        invariants = sorted(map(self._invariant, map(resolved, family.invariants)))
        if invariants and (facts := _declared_archs()):
            rules["facts"] = facts
        held = self._fingerprints.held(self._named)  # A launch function shares no process with emitters.
        if family.launch:
            rules["launch"] = f"function {self._fingerprint(resolved(family.launch))}"
        inputs = replace(self._fingerprints.inputs(self._named), held=held) if self._named else None
        return rules | _numbered("invariant", invariants), inputs

    def former_rules(self, family: Family) -> dict[str, str]:
        """As the first release spelled them. Empty if it could not have pinned them."""
        if family.launch:
            return {}
        try:
            rules = self._common(family, self._former, self._former_scrub)
        except RecursionError:
            return {}
        if any("{tmp}" in self._fingerprints.paths.named(v) for v in rules.values() if " with [" in v):
            return {}
        if family.invariants:
            rules["invariants"] = " ".join(sorted(name_of(resolved(each)) for each in family.invariants))
        return rules

    def _common(self, family: Family, name: _Name, scrub: _Name) -> dict[str, str]:
        project = self._project
        rules = {"compare": family.compare or project.compare}
        for output, kind in family.kinds.items():
            canonicalizer = f"{kind} {kinds.find(kind, project.kinds).version}"
            if family.canonicalizer and output not in family.compiled_from:
                canonicalizer = f"function {name(resolved(family.canonicalizer))}"
            elif kind in project.kinds:
                canonicalizer += f" {name(resolved(project.kinds[kind].canonicalizer))}"
            suffix = f"#{output}" if output else ""
            rules |= {f"kind{suffix}": kind, f"canonicalizer{suffix}": canonicalizer}
        scrubs: tuple[Function, ...] = (*project.scrub, *family.scrub)
        rules |= _numbered("scrub", (scrub(resolved(rule)) for rule in scrubs))
        rules |= {f"engine.{engine}": "must agree" for engine in family.engines}
        if family.protocol:
            rules["protocol"] = family.protocol
        if family.own_archs is not None:
            rules["arch"] = "each case's own"
            rules |= {ids.ARCH_RULE + label: arch for label, arch in family.own_archs.items()}
        if family.triple is not None:
            rules["triple"] = ascii(family.triple)[1:-1] or '""'
        return {rule: _portable(value, project.root) for rule, value in rules.items()}

    def _fingerprint(self, function: Callable[..., Any]) -> str:
        self._named.append(function)
        return self._fingerprints.of(function)

    def _scrub(self, rule: Callable[..., Any]) -> str:
        # A subclass has code of its own, so its pattern does not say all.
        return rule.description if type(rule) is Scrub else f"function {self._fingerprint(rule)}"

    def _former_scrub(self, rule: Callable[..., Any]) -> str:
        return rule.description if isinstance(rule, Scrub) else f"function {self._former(rule)}"

    def _former(self, function: Callable[..., Any]) -> str:
        with self._unwatched():
            return former_fingerprint(function)

    def _invariant(self, invariant: Callable[..., Any]) -> str:
        if (getattr(invariant, "__module__", None) or "").startswith("harness."):
            from harness.invariants import VERSIONS

            if version := next((v for shipped, v in VERSIONS.items() if shipped is invariant), None):
                return f"{name_of(invariant)} {version}"
        return f"function {self._fingerprint(invariant)}"


def _declared_archs() -> str:
    """Invariants judge by the table of archs, so a project could loosen them through it."""
    from harness.llvm import archs

    return ", ".join(f"{name} {astuple(arch)}" for name, arch in archs.declared().items())


def _numbered(rule: str, values: Iterable[str]) -> dict[str, str]:
    return {f"{rule}.{number}": value for number, value in enumerate(values, 1)}


def _portable(rule: str, root: Path) -> str:
    """A rule that scrubs the project's path is the same rule in every checkout."""
    spellings = (re.escape(json.dumps(form)[1:-1]) for form in (str(root), re.escape(str(root))))
    return re.sub(rf"(?<![\w.])(?:{'|'.join(spellings)})(?![-\w])", "{root}", rule) if root.name else rule
