"""Case ids, such as `wave_vote/gfx942/llvm22/block=64,op=all#asm`, and the patterns that select them."""

import re
from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from fnmatch import fnmatchcase, translate
from urllib.parse import quote, unquote

from harness.errors import GoldenError, nearest

NO_AXIS = "-"
_ARCH = re.compile(r"gfx[0-9a-f]{3,4}(?![0-9a-z])|sm_\d+a?")
ARCH_RULE = "arch."
"""With a case's parameters, it names the rule that holds an arch which the id lacks: `arch.index=3`."""

_NAME = re.compile(r"\w[-\w.]{0,99}", re.ASCII)
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def check_name(name: object, what: str) -> str:
    """A family's name becomes a file name, so it must be valid on every system."""
    if not isinstance(name, str) or not _NAME.fullmatch(name) or _RESERVED_ON_WINDOWS.match(name):
        raise GoldenError(
            f"{name!r} cannot name {what}. Use up to 100 ASCII letters, digits, `_`, `-` and `.`, "
            "and no device name of Windows such as `aux`."
        )
    return name


def escaped(word: str) -> str:
    return quote(word, safe=":+@", errors="surrogateescape")


def _value(value: object) -> str:
    if isinstance(value, Enum):
        return escaped(value.name)
    if isinstance(value, tuple | list):
        return "x".join(map(_value, value))
    if value is None or isinstance(value, str | int | float):
        return escaped(str(value))
    raise GoldenError(
        f"a parameter value of type {type(value).__name__} has no stable spelling for a case id. "
        "Pass a name, and look the object up in the emitter."
    )


def params_label(params: Mapping[str, object]) -> str:
    return ",".join(f"{escaped(name)}={_value(params[name])}" for name in sorted(params)) or NO_AXIS


def case_id(family: str, arch: str, flavor: str, label: str) -> str:
    return f"{family}/{escaped(arch)}/{escaped(flavor)}/{label}"


def output_id(case: str, output: str) -> str:
    return f"{case}#{output}" if output else case


def family_of(case: str) -> str:
    return case.partition("/")[0]


def axes_of(case: str, rules: Mapping[str, str] | None = None) -> tuple[str, str]:
    """The arch and the flavor. To compile or run a case, pass its family's rules, which may hold its arch."""
    _, arch, flavor, label, *_ = [*case.split("/"), NO_AXIS, NO_AXIS, NO_AXIS]
    own = rules.get(ARCH_RULE + label.partition("#")[0]) if rules else None
    return own or unquote(arch), unquote(flavor)


def is_among(arch: str, globs: Sequence[str]) -> bool:
    """With no globs, every arch is."""
    return not globs or any(fnmatchcase(arch, each) for each in globs)


def arch_in(path: str) -> str | None:
    """The arch that a file's name holds, as in `gemm-gfx942-64.ll`."""
    found = _ARCH.search(path)
    return found[0] if found else None


def arch_to_run(case: str, arch: str) -> str:
    """A case with no arch runs on the one that its label names, if it names only one."""
    named = set(_ARCH.findall(case.rpartition("/")[2])) if arch == NO_AXIS else set()
    return str(named.pop()) if len(named) == 1 else arch


class Selection:
    """Each pattern is a glob over a whole id, or over its leading parts. An empty list selects all."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self._exact = frozenset(p for p in patterns if p.count("/") == 3 and not re.search(r"[*?[]", p))
        self._globs = {
            p: re.compile("|".join(translate(p.rstrip("/") + rest) for rest in ("", "/*", "#*")))
            for p in patterns
            if p not in self._exact
        }

    def __contains__(self, case: object) -> bool:
        return isinstance(case, str) and (
            not self.patterns
            or case in self._exact
            or case.partition("#")[0] in self._exact
            or any(glob.match(case) for glob in self._globs.values())
        )

    def require_matches(self, cases: Collection[str]) -> None:
        """Raises if any pattern selects nothing, so that a typo cannot shrink the gate unnoticed."""
        known = {*cases, *(case.partition("#")[0] for case in cases)} if self._exact else set()
        for pattern in self.patterns:
            glob = self._globs.get(pattern)
            if not (any(map(glob.match, cases)) if glob else pattern in known):
                name, families = family_of(pattern), set(map(family_of, cases))
                is_typo = name not in families and "*" not in name
                hint = nearest(name, families) if is_typo else "`golden list` shows the ids."
                raise GoldenError(f"the pattern {pattern!r} selects no case. {hint}")
