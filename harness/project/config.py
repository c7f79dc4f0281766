"""golden.toml, read and checked."""

import os
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from harness import ids
from harness.errors import GoldenError, nearest
from harness.functions import Function
from harness.llvm.toolchains.pipeline import CONTRACTIONS, Pipeline
from harness.llvm.toolchains.settings import ToolchainSettings
from harness.outcomes import MAX_FILE
from harness.project.command import Command
from harness.project.declare import COMPARE, OPTIONS, Family, declare, is_duration
from harness.project.scrub import Scrub
from harness.project.toml import TOP_KEYS, Table, is_string, is_strings

if TYPE_CHECKING:  # A cached check canonicalizes nothing.
    from harness.kinds import OwnKind
    from harness.project.found.files import Files
    from harness.project.found.indexed import Indexed
    from harness.project.requirements import Requirements

FILE = "golden.toml"
STATE = ".golden"
TOKEN_VARIABLE = "GOLDEN_TOKEN"

_MOST_ARCHS = 64  # Assumed of a function that lists them.
_WEEK = 7 * 86400


@dataclass(frozen=True)
class Flavor:
    python: str = sys.executable
    env: Mapping[str, str] = field(default_factory=dict)
    pipeline: Pipeline = field(default_factory=Pipeline)
    requirements: "Requirements | None" = None  # With them, `python` is in the environment built from them.

    def requiring(self, file: Path, root: Path, base: str, home: Path) -> "Flavor":
        """This flavor in an environment built from `file`, which the project at `home` keeps."""
        from harness.project.requirements import Requirements

        requirements = Requirements.read(file, root, base, home / STATE / "environments")
        return replace(self, python=requirements.python, requirements=requirements)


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
    sources: tuple["Files | Indexed", ...]
    llvm: ToolchainSettings

    @property
    def import_timeout(self) -> float:
        """With the time that the commands of `[[files]]` may take, since they run then."""
        archs = _MOST_ARCHS if isinstance(self.archs, str) else len(self.archs)
        commands = sum(source.options.get("timeout") or self.timeout for source in self.producers)
        return float(min(max(self.timeout, 60) + commands * archs * len(self.flavors), _WEEK))

    @property
    def producers(self) -> list["Files"]:
        """The `[[files]]` that name a command."""
        return [cast("Files", source) for source in self.sources if getattr(source, "run", None)]

    def state(self) -> Path:
        """The folder for what git does not keep."""
        folder = self.root / STATE
        if not (folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        return folder


_SOURCE_OPTIONS = ("invariants", "launch", "triple", "isolate", "timeout", "inputs")
_INDEXED_KEYS = (
    *("emitters", "flavor_env", "refusals", "native", "canonicalizer", "arch", "arch_pattern", "kinds"),
    *_SOURCE_OPTIONS,
)
_FILES_KEYS = (
    *("name", "glob", "run", "env", "kind", "outputs", "output_archs", "unsupported"),
    *("compare", "canonicalizer", "scrub", *_SOURCE_OPTIONS),
)
_COMMAND_KEYS = ("run", "refusal_exit", "version")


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
        top = Table(tomllib.loads((root / FILE).read_text("utf-8-sig")), where, TOP_KEYS)
    except UnicodeDecodeError:
        raise GoldenError(f"{where} is not UTF-8. Save it as UTF-8.") from None
    except ValueError as error:
        raise GoldenError(f"{where} is not valid TOML: {error}.") from None

    pass_env = top.strings("pass_env")
    if TOKEN_VARIABLE in pass_env:
        raise GoldenError(f"{where}: emitters never get {TOKEN_VARIABLE}. Remove it from `pass_env`.")
    families = root / top.string("families", "families")
    if "families" in top.values and not families.is_dir():
        raise GoldenError(f"{where}: `families` names {families}, which is no folder. Fix the path.")
    archs = top.get(
        "archs", [], lambda v: is_strings(v) or (is_string(v) and ":" in v), 'a list, or "module:function"'
    )
    if "archs" in top.values and not isinstance(archs, str):
        check_axis(archs, f"{where}: `archs`")
    indexed = top.tables("indexed", _INDEXED_KEYS)
    variables = [table.string("flavor_env") for table in indexed if "flavor_env" in table.values]
    flavors = {
        name: replace(flavor, env={**dict.fromkeys(variables, name), **flavor.env})
        for name, flavor in _flavors(top, root).items()
    }
    if variables and ids.NO_AXIS in flavors:
        raise GoldenError(f'{where}: `flavor_env` needs flavors. Add them, as in flavors = ["llvm22"].')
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
        llvm=ToolchainSettings(
            root=root,
            toolchains=_toolchains(top),
            pythons={name: flavor.python for name, flavor in flavors.items()},
            cache=root / STATE / "machine",
            pipelines={name: flavor.pipeline for name, flavor in flavors.items()},
        ),
        commands=tuple(map(_command, top.tables("command", (*_COMMAND_KEYS, *OPTIONS)))),
        sources=(*map(_indexed, indexed), *map(_files, top.tables("files", _FILES_KEYS))),
    )


_STARTS = ("fork", "spawn")


def check_axis(names: Sequence[str], where: str) -> None:
    if not names or not is_strings(list(names)) or ids.NO_AXIS in names:
        raise GoldenError(f"{where} is {names!r}. It takes one or more names, and `-` is none.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GoldenError(f"{where} holds {repeated[0]!r} twice. Remove one.")


def _flavors(top: Table, root: Path) -> dict[str, Flavor]:
    names, tables = top.strings("flavors"), top.table("flavor")
    if "flavors" in top.values:
        check_axis(names, f"{top.where}: `flavors`")
    for name in tables:
        if name not in names:
            raise GoldenError(f"{top.where}: [flavor.{name}] is not in `flavors`. {nearest(name, names)}")
    default = _flavor(top, Flavor(), root)
    return {
        name: _flavor(
            Table(tables.get(name, {}), f"{top.where}, [flavor.{name}]", _FLAVOR_KEYS), default, root
        )
        for name in names or [ids.NO_AXIS]
    }


_FLAVOR_KEYS = ("python", "requirements", "env", "toolchain", "opt_level", "fp_contract", "link")


def _toolchains(top: Table) -> dict[str, str]:
    tables = {
        name: Table(t, f"{top.where}, [flavor.{name}]", _FLAVOR_KEYS)
        for name, t in top.table("flavor").items()
    }
    return {
        name: t.string("toolchain")
        for name, t in (tables | {ids.NO_AXIS: top}).items()
        if "toolchain" in t.values
    }


def _env(table: Table) -> dict[str, str]:
    def is_env(env: object) -> bool:
        return isinstance(env, dict) and all(
            is_string(name) and "=" not in name and (value == "" or is_string(value))
            for name, value in env.items()
        )

    env = table.get("env", {}, is_env, 'strings by name, as in { THREADS = "1" }')
    if TOKEN_VARIABLE in env:
        raise GoldenError(f"{table.where}: emitters never get {TOKEN_VARIABLE}. Remove it from `env`.")
    return dict(env)


def _flavor(table: Table, default: Flavor, root: Path) -> Flavor:
    inherited = default.requirements
    python, env = table.string("python", inherited.base if inherited else default.python), _env(table)
    pipeline = _pipeline(table, default.pipeline, root)
    # Not resolved: a virtual environment's python is a link, and works only by its own path.
    flavor = Flavor(str(root / python) if "/" in python else python, {**default.env, **env}, pipeline)
    file = table.string("requirements", str(inherited.file) if inherited else "")
    return flavor.requiring(root / file, root, flavor.python, root) if file else flavor


def _pipeline(table: Table, default: Pipeline, root: Path) -> Pipeline:
    return Pipeline(
        table.get("opt_level", default.opt_level, lambda v: type(v) is int and 0 <= v <= 3, "0, 1, 2 or 3"),
        table.choice("fp_contract", default.fp_contract, CONTRACTIONS),
        tuple(root / path for path in table.strings("link")) if "link" in table.values else default.link,
    )


def _scrub(table: Table) -> tuple[Function, ...]:
    rules: list[Function] = []
    for values in table.array(
        "scrub", 'a list, as in [{ pattern = "0x[0-9a-f]+", replace = "address.{n}" }]'
    ):
        is_function = isinstance(values, dict) and "function" in values
        rule = Table(values, f"{table.where}, scrub", ["function"] if is_function else ["pattern", "replace"])
        first = rule.string("function" if is_function else "pattern")
        try:
            rules.append(first if is_function else Scrub(**values))
        except GoldenError as error:
            raise GoldenError(f"{table.where}: {error}") from None
    return tuple(rules)


def _kind(name: str, values: object, where: str) -> "OwnKind":
    from harness import kinds

    table = Table(values, f"{where}, [kind.{name}]", ("canonicalizer", "version", "suffixes"))
    if ids.check_name(name, "a kind") in kinds.RESERVED:
        raise GoldenError(f"{table.where}: that kind is built in. Give yours another name.")
    return kinds.OwnKind(table.string("canonicalizer"), table.count("version", 1), table.strings("suffixes"))


def _command(table: Table) -> Family:
    where = table.where
    options = {key: value for key, value in table.values.items() if key not in _COMMAND_KEYS}
    engines = {
        name: _program(Table(engine, f"{where}, engine {name}", _COMMAND_KEYS))
        for name, engine in table.table("engines").items()
    }
    options |= {"name": table.string("name"), "scrub": _scrub(table), "engines": engines}
    return declare(_program(table), where, options)


def _program(table: Table) -> Command:
    values = table.values
    try:
        return Command(values.get("run", []), values.get("refusal_exit"), values.get("version", ()))
    except GoldenError as error:
        raise GoldenError(f"{table.where}: {error}") from None


def _indexed(table: Table) -> "Indexed":
    from harness.project.found.indexed import Indexed

    if "arch" in table.values and "arch_pattern" in table.values:
        raise GoldenError(f"{table.where}: `arch` and `arch_pattern` exclude each other. Remove one.")
    return Indexed(
        where=table.where,
        emitters=table.string("emitters"),
        native=table.string("native", "") or None,
        refusals=table.strings("refusals"),
        canonicalizer=table.string("canonicalizer", "") or None,
        arch=table.string("arch", "") or None,
        arch_pattern=table.get("arch_pattern", None, _is_pattern, "a regular expression, as in 'gfx\\w+'"),
        kinds=table.get("kinds", {}, _is_kinds, 'kinds by family, as in { conv_abi = "text" }'),
        options={key: value for key, value in table.values.items() if key in _SOURCE_OPTIONS},
    )


def _is_pattern(value: object) -> bool:
    try:
        return is_string(value) and bool(re.compile(str(value)))
    except re.error:
        return False


def _is_kinds(value: object) -> bool:
    return isinstance(value, dict) and all(map(is_string, value.values()))


def _files(table: Table) -> "Files":
    from harness.project.found.files import Files

    options = {key: value for key, value in table.values.items() if key not in ("glob", "run", "env")}
    options |= {"name": table.string("name"), "scrub": _scrub(table)}
    return Files(table.where, table.string("glob"), table.strings("run"), _env(table), options)
