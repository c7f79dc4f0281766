"""golden.toml, read and checked."""

import os
import sys
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import ids
from harness.command import Command
from harness.declare import COMPARE, OPTIONS, Family, declare, is_duration
from harness.errors import GoldenError, nearest
from harness.functions import Function
from harness.llvm.settings import Settings
from harness.outcomes import MAX_FILE
from harness.scrub import Scrub

if TYPE_CHECKING:  # A cached check canonicalizes nothing.
    from harness.kinds import OwnKind

FILE = "golden.toml"
STATE = ".golden"
TOKEN_VARIABLE = "GOLDEN_TOKEN"


@dataclass(frozen=True)
class Flavor:
    python: str = sys.executable
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    root: Path
    archs: tuple[str, ...] | str  # Or `module:function`, which a worker calls.
    flavors: Mapping[str, Flavor]
    families: Path
    goldens: Path
    pythonpath: tuple[Path, ...]
    compare: str
    pass_env: tuple[str, ...]
    scrub: tuple[Function, ...]
    timeout: float
    max_output: int
    start_method: str
    setup: tuple[str, ...]  # Builds the compiler in another revision's worktree.
    kinds: Mapping[str, "OwnKind"]
    commands: tuple[Family, ...]
    llvm: Settings

    @property
    def import_timeout(self) -> float:
        return max(self.timeout, 60)

    def state(self) -> Path:
        """The folder for what git does not keep."""
        folder = self.root / STATE
        if not (folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        return folder


class _Table:
    """One table of the file. Errors name the place, the bad value and what would do."""

    def __init__(self, values: Any, where: str, keys: Sequence[str]) -> None:
        if not isinstance(values, dict):
            raise GoldenError(f"{where} is {values!r}. It takes a table.")
        self.values: dict[str, Any] = values
        self.where = where
        for key in values:
            if key not in keys:
                hint = nearest(key, keys)
                if key in _PROJECT_KEYS:
                    hint = "It is the project's, so move it above the first table."
                raise GoldenError(f"{where}: there is no key {key!r} here. {hint}")

    def get(self, key: str, default: Any, is_valid: Callable[[Any], bool], wanted: str) -> Any:
        if key in self.values and not is_valid(self.values[key]):
            raise GoldenError(f"{self.where}: `{key}` is {self.values[key]!r}. It takes {wanted}.")
        return self.values.get(key, default)

    def string(self, key: str, default: str | None = None) -> str:
        if default is None and key not in self.values:
            raise GoldenError(f"{self.where}: `{key}` is missing. Add it.")
        return str(self.get(key, default, _is_string, "a string"))

    def strings(self, key: str, default: Sequence[str] = ()) -> tuple[str, ...]:
        return tuple(self.get(key, default, _is_strings, 'a list of strings, as in ["a", "b"]'))

    def choice(self, key: str, default: str, choices: Sequence[str]) -> str:
        return str(self.get(key, default, choices.__contains__, " or ".join(f'"{c}"' for c in choices)))

    def count(self, key: str, default: int) -> int:
        return int(self.get(key, default, lambda v: type(v) is int and v > 0, "a whole number above 0"))

    def table(self, key: str) -> dict[str, Any]:
        return dict(self.get(key, {}, lambda v: isinstance(v, dict), f"tables, as in [{key}.NAME]"))

    def array(self, key: str, wanted: str) -> list[Any]:
        return list(self.get(key, [], lambda v: isinstance(v, list), wanted))


_PROJECT_KEYS = (
    *("archs", "flavors", "families", "goldens", "pythonpath", "compare", "python", "env", "pass_env"),
    *("scrub", "timeout", "max_output_mb", "start_method", "setup", "toolchain", "flavor", "kind", "command"),
)
_COMMAND_KEYS = ("run", "refusal_exit", "version")


def _is_string(value: object) -> bool:
    return isinstance(value, str) and value != "" and "\0" not in value


def _is_strings(value: object) -> bool:
    return isinstance(value, list) and all(map(_is_string, value))


def locate(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if (folder / FILE).is_file()), None)


def find() -> Project:
    root = locate(Path.cwd())
    if root is None:
        raise GoldenError(
            f"there is no {FILE} in {Path.cwd()} or above it. Change to the project's folder, or "
            'start one with the line: archs = ["gfx942"]'
        )
    return load(root)


def load(root: Path) -> Project:
    where = os.path.relpath(root / FILE)
    try:
        top = _Table(tomllib.loads((root / FILE).read_text("utf-8-sig")), where, _PROJECT_KEYS)
    except UnicodeDecodeError:
        raise GoldenError(f"{where} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise GoldenError(f"{where} is not valid TOML: {error}.") from None

    pass_env = top.strings("pass_env")
    if TOKEN_VARIABLE in pass_env:
        raise GoldenError(f"{where}: emitters never get {TOKEN_VARIABLE}. Remove it from `pass_env`.")
    families = root / top.string("families", "families")
    if "families" in top.values and not families.is_dir():
        raise GoldenError(f"{where}: `families` names {families}, which is no folder. Mend the path.")
    archs = top.get(
        "archs", [], lambda v: _is_strings(v) or (_is_string(v) and ":" in v), 'a list, or "module:function"'
    )
    if "archs" in top.values and not isinstance(archs, str):
        check_axis(archs, f"{where}: `archs`")
    flavors = _flavors(top, root)
    return Project(
        root=root,
        archs=archs if isinstance(archs, str) else tuple(archs) or (ids.NO_AXIS,),
        flavors=flavors,
        families=families,
        goldens=root / top.string("goldens", "goldens"),
        pythonpath=tuple(root / entry for entry in top.strings("pythonpath", ["."])),
        compare=top.choice("compare", "canonical", COMPARE),
        pass_env=pass_env,
        scrub=_scrub(top),
        timeout=top.get("timeout", 120, is_duration, "seconds, above 0 and up to a day"),
        max_output=top.get(
            "max_output_mb", 64, lambda v: type(v) is int and 0 < v << 20 <= MAX_FILE, "1 to 256"
        )
        << 20,
        start_method=top.choice("start_method", "spawn" if sys.platform == "darwin" else "fork", _STARTS),
        setup=top.strings("setup"),
        kinds={name: _kind(name, table, where) for name, table in top.table("kind").items()},
        llvm=Settings(
            root=root,
            toolchains=_toolchains(top),
            pythons={name: flavor.python for name, flavor in flavors.items()},
            cache=root / STATE / "machine",
        ),
        commands=tuple(
            _command(table, f"{where}, [[command]] {number}")
            for number, table in enumerate(top.array("command", "tables written as [[command]]"), 1)
        ),
    )


_STARTS = ("fork", "spawn")


def check_axis(names: Sequence[str], where: str) -> None:
    if not names or not _is_strings(list(names)) or ids.NO_AXIS in names:
        raise GoldenError(f"{where} is {names!r}. It takes one or more names, and `-` is none.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GoldenError(f"{where} holds {repeated[0]!r} twice. Remove one.")


def _flavors(top: _Table, root: Path) -> dict[str, Flavor]:
    names, tables = top.strings("flavors"), top.table("flavor")
    if "flavors" in top.values:
        check_axis(names, f"{top.where}: `flavors`")
    for name in tables:
        if name not in names:
            raise GoldenError(f"{top.where}: [flavor.{name}] is not in `flavors`. {nearest(name, names)}")
    default = _flavor(top, Flavor(), root)
    return {
        name: _flavor(
            _Table(tables.get(name, {}), f"{top.where}, [flavor.{name}]", _FLAVOR_KEYS), default, root
        )
        for name in names or [ids.NO_AXIS]
    }


_FLAVOR_KEYS = ("python", "env", "toolchain")


def _toolchains(top: _Table) -> dict[str, str]:
    tables = {
        name: _Table(t, f"{top.where}, [flavor.{name}]", _FLAVOR_KEYS)
        for name, t in top.table("flavor").items()
    }
    return {
        name: t.string("toolchain")
        for name, t in (tables | {ids.NO_AXIS: top}).items()
        if "toolchain" in t.values
    }


def _flavor(table: _Table, default: Flavor, root: Path) -> Flavor:
    def is_env(env: object) -> bool:
        return isinstance(env, dict) and all(
            _is_string(name) and "=" not in name and (value == "" or _is_string(value))
            for name, value in env.items()
        )

    python = table.string("python", default.python)
    env = table.get("env", {}, is_env, 'strings by name, as in { THREADS = "1" }')
    if TOKEN_VARIABLE in env:
        raise GoldenError(f"{table.where}: emitters never get {TOKEN_VARIABLE}. Remove it from `env`.")
    # Not resolved: a virtual environment's python is a link, and works only by its own path.
    return Flavor(str(root / python) if "/" in python else python, {**default.env, **env})


def _scrub(table: _Table) -> tuple[Function, ...]:
    rules: list[Function] = []
    for values in table.array(
        "scrub", 'a list, as in [{ pattern = "0x[0-9a-f]+", replace = "address.{n}" }]'
    ):
        is_function = isinstance(values, dict) and "function" in values
        rule = _Table(
            values, f"{table.where}, scrub", ["function"] if is_function else ["pattern", "replace"]
        )
        first = rule.string("function" if is_function else "pattern")
        try:
            rules.append(first if is_function else Scrub(**values))
        except GoldenError as error:
            raise GoldenError(f"{table.where}: {error}") from None
    return tuple(rules)


def _kind(name: str, values: object, where: str) -> "OwnKind":
    from harness import kinds

    table = _Table(values, f"{where}, [kind.{name}]", ("canonicalizer", "version", "suffixes"))
    if ids.check_name(name, "a kind") in kinds.BUILT_IN:
        raise GoldenError(f"{table.where}: that kind is built in. Give yours another name.")
    return kinds.OwnKind(table.string("canonicalizer"), table.count("version", 1), table.strings("suffixes"))


def _command(values: object, where: str) -> Family:
    table = _Table(values, where, (*_COMMAND_KEYS, *OPTIONS))
    options = {key: value for key, value in table.values.items() if key not in _COMMAND_KEYS}
    engines = {
        name: _program(_Table(engine, f"{where}, engine {name}", _COMMAND_KEYS))
        for name, engine in table.table("engines").items()
    }
    options |= {"name": table.string("name"), "scrub": _scrub(table), "engines": engines}
    return declare(_program(table), where, options)


def _program(table: _Table) -> Command:
    values = table.values
    try:
        return Command(values.get("run", []), values.get("refusal_exit"), values.get("version", ()))
    except GoldenError as error:
        raise GoldenError(f"{table.where}: {error}") from None
