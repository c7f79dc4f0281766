"""Declaring a family, in Python or in golden.toml."""

import itertools
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from harness import ids
from harness.emitter import Emitter
from harness.errors import GoldenError, nearest
from harness.functions import Function, name_of
from harness.project.command import Command
from harness.project.toml import is_string

MAX_CASES = 1_000_000
COMPARE = ("canonical", "exact")
AXES = ("arch", "flavor")

_Emitter = TypeVar("_Emitter", bound=Emitter)
Params = Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]


class Options(TypedDict, total=False):
    """docs/families.md describes each."""

    name: str
    params: Params
    axes: Sequence[Literal["arch", "flavor"]]
    unsupported: Mapping[str, str]
    kind: str
    outputs: Mapping[str, str]
    output_archs: Mapping[str, Sequence[str]]
    triple: str
    compare: Literal["canonical", "exact"]
    canonicalizer: Function
    scrub: Sequence[Function]
    engines: Mapping[str, Emitter | Command]
    invariants: Sequence[Function]
    launch: Function
    machine_code: bool | str
    isolate: bool
    timeout: float
    inputs: Sequence[str]


@dataclass(frozen=True)
class Family:
    emit: Emitter | Command
    where: str
    name: str
    params: Params = field(default_factory=dict)
    axes: Sequence[str] = AXES
    unsupported: Mapping[str, str] = field(default_factory=dict)
    kind: str | None = None
    outputs: Mapping[str, str] = field(default_factory=dict)
    output_archs: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Globs, by output.
    triple: str | None = None
    compare: str | None = None
    canonicalizer: Function | None = None
    scrub: Sequence[Function] = ()
    engines: Mapping[str, Emitter | Command] = field(default_factory=dict)
    invariants: Sequence[Function] = ()
    launch: Function | None = None
    machine_code: bool | str = False
    isolate: bool = False
    timeout: float | None = None
    inputs: Sequence[str] | None = None
    protocol: str = ""  # Set for an `[[indexed]]` family.
    # For a family whose ids name no arch: the arch of each case that has one of its own, by its label.
    own_archs: Mapping[str, str] | None = None
    listed: Mapping[tuple[str, str], tuple[str, ...]] | None = (
        None  # Labels, where they go by arch and flavor.
    )
    unbuilt: str = ""  # Why the cases of a found family cannot be listed. Its one case then fails.
    points: dict[str, Mapping[str, Any]] = field(init=False)  # Parameter values, by their label in a case id.

    def __post_init__(self) -> None:
        ids.check_name(self.name, "a family")
        for option, (is_valid, wanted) in _TAKES.items():
            if not is_valid(value := getattr(self, option)):
                raise GoldenError(f"`{option}` is {value!r}. It takes {wanted}.")
        for name in (*self.outputs, *self.engines):
            ids.check_name(name, "an output or engine")
        for name in self.output_archs.keys() - self.outputs.keys():
            hint = nearest(name, self.outputs) if self.outputs else "Add `outputs`."
            raise GoldenError(f"`output_archs` names {name!r}, which is not in `outputs`. {hint}")
        object.__setattr__(self, "points", _points(self.params))
        for engine in (self.emit, *self.engines.values()):
            if isinstance(engine, Command):
                for point in {frozenset(point) for point in self.points.values()}:
                    engine.check_placeholders(point)

    def excuse(self, arch: str, flavor: str) -> str | None:
        """The reason that `unsupported` gives, if any."""
        return next(filter(None, map(self.unsupported.get, (f"{arch}/{flavor}", arch, flavor))), None)

    # Only workers ask for kinds. Importing them late keeps them out of a cached check.
    @property
    def emitted_kinds(self) -> Mapping[str, str]:
        """The kind of each output that an engine gives. A family's only output has no name."""
        from harness import kinds

        return self.outputs or {"ir" if self.machine_code else "": self.kind or kinds.DEFAULT}

    @property
    def compiled_from(self) -> Mapping[str, str]:
        """For each output that is machine code, the output that it is compiled from."""
        from harness import kinds

        if not self.machine_code:
            return {}
        sources = [name for name, kind in self.emitted_kinds.items() if kinds.compiles(kind)]
        if not sources:
            raise GoldenError(f"`machine_code` needs an output of kind {kinds.DEFAULT} to compile.")
        compiled = {f"{name}.asm" if self.outputs else "asm": name for name in sources}
        if clash := self.emitted_kinds.keys() & compiled.keys():
            raise GoldenError(f"`machine_code` adds the output {min(clash)!r}, which exists. Rename that.")
        return compiled

    @property
    def kinds(self) -> Mapping[str, str]:
        from harness import kinds

        assembly = self.machine_code if isinstance(self.machine_code, str) else kinds.DEFAULT_ASSEMBLY
        return {**self.emitted_kinds, **dict.fromkeys(self.compiled_from, assembly)}


def _is_list(value: object, member: Callable[[Any], bool]) -> bool:
    return isinstance(value, list | tuple) and all(map(member, value))


def _is_words(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(word, str) and word.strip() for pair in value.items() for word in pair
    )


def _is_function(value: object) -> bool:
    return callable(value) or (isinstance(value, str) and ":" in value)


def is_duration(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= 86400


_TAKES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "axes": (lambda v: _is_list(v, AXES.__contains__), 'a list with "arch", "flavor", both or neither'),
    "unsupported": (_is_words, 'archs or flavors, each with its reason, as in {"gfx90a": "not shipped"}'),
    "kind": (lambda v: v is None or (isinstance(v, str) and v != ""), "the name of a kind"),
    "outputs": (_is_words, 'names, each with its kind, as in {"ir": "llvm", "log": "text"}'),
    "output_archs": (
        lambda v: isinstance(v, Mapping) and all(each and _is_list(each, is_string) for each in v.values()),
        'outputs, each with a list of archs or globs, as in {"ptx": ["sm_*"]}',
    ),
    "triple": (lambda v: v is None or isinstance(v, str), "a target triple"),
    "compare": (lambda v: v is None or v in COMPARE, '"canonical" or "exact"'),
    "canonicalizer": (lambda v: v is None or _is_function(v), 'a function or "module:function"'),
    "scrub": (lambda v: _is_list(v, _is_function), "a list of Scrub rules and functions"),
    "engines": (
        lambda v: isinstance(v, Mapping) and all(callable(e) or isinstance(e, Command) for e in v.values()),
        'functions or commands by name, as in {"c": Command(["build/emit", "{arch}"])}',
    ),
    "invariants": (lambda v: _is_list(v, _is_function), 'a list of functions or "module:function"'),
    "launch": (lambda v: v is None or _is_function(v), 'a function of the case, or "module:function"'),
    "machine_code": (lambda v: isinstance(v, bool | str), "true, false or the kind of the assembly"),
    "isolate": (lambda v: isinstance(v, bool), "true or false"),
    "timeout": (lambda v: v is None or is_duration(v), "seconds, above 0 and up to a day"),
    "inputs": (
        lambda v: (
            v is None or _is_list(v, lambda path: isinstance(path, str) and path != "" and "\0" not in path)
        ),
        'a list of files, folders and globs, as in ["kernels/*.cl"]',
    ),
}
OPTIONS = tuple(Options.__annotations__)


def _points(params: Params) -> dict[str, Mapping[str, Any]]:
    points: dict[str, Mapping[str, Any]] = {}
    for point in _grid(params) if isinstance(params, Mapping) else _listed(params):
        if not all(isinstance(name, str) and name for name in point):
            raise GoldenError(f"the parameter names in {point!r} must be strings.")
        label = ids.params_label(point)
        if label in points:
            raise GoldenError(
                f"the parameters {points[label]!r} and {point!r} both have the id {label!r}. "
                "Remove one, or spell them differently."
            )
        points[label] = point
    if not points:
        raise GoldenError("`params` gives no case. Give each parameter a value, or leave `params` out.")
    return points


def _listed(params: object) -> Sequence[Mapping[str, Any]]:
    if isinstance(params, list | tuple) and all(isinstance(point, Mapping) for point in params):
        return params
    raise GoldenError(f'`params` is {params!r}. It takes a grid, {{"n": [1, 2]}}, or a list of dicts.')


def _grid(params: Mapping[str, Iterable[Any]]) -> Iterable[Mapping[str, Any]]:
    columns = []
    for name, values in params.items():
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise GoldenError(f"the parameter {name!r} is {values!r}. It takes a list: [{values!r}].")
        columns.append(list(itertools.islice(values, MAX_CASES + 1)))
    if math.prod(map(len, columns)) > MAX_CASES:
        raise GoldenError(
            f"`params` gives more than the limit of {MAX_CASES:,} cases. List those that matter."
        )
    return (dict(zip(params, values, strict=True)) for values in itertools.product(*columns))


def declare(emit: Emitter | Command, where: str, options: Mapping[str, Any]) -> Family:
    try:
        if unknown := [option for option in options if option not in OPTIONS]:
            raise GoldenError(f"there is no option {unknown[0]!r}. {nearest(unknown[0], OPTIONS)}")
        if "kind" in options and "outputs" in options:
            raise GoldenError("`kind` and `outputs` exclude each other. Give each output its kind.")
        return Family(emit, where, **options)
    except GoldenError as error:
        raise GoldenError(f"{where}: {error}") from None


DECLARED: list[tuple[str, Family]] = []
"""Each declaration with its module. A list, so that one name used twice cannot hide a family."""


@overload
def family(emit: _Emitter, /, **options: Unpack[Options]) -> _Emitter: ...
@overload
def family(**options: Unpack[Options]) -> Callable[[_Emitter], _Emitter]: ...
def family(emit: _Emitter | None = None, /, **options: Unpack[Options]) -> Any:
    """Declares a function as a family. Use it bare, or with options."""
    caller = sys._getframe(1)
    module, where = caller.f_globals.get("__name__", ""), f"{caller.f_code.co_filename}:{caller.f_lineno}"

    def decorate(emit: _Emitter) -> _Emitter:
        if not callable(emit):
            raise GoldenError(f"{where}: @family takes its options by name, as in @family(name={emit!r}).")
        DECLARED.append((module, declare(emit, where, {"name": name_of(emit), **options})))
        return emit

    return decorate if emit is None else decorate(emit)
