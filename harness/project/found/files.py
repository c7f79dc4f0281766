"""`[[files]]`: a family whose cases are the files that a build, or a command that it names, has produced."""

import glob
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harness import ids, kinds
from harness.emitter import Case
from harness.errors import GoldenError
from harness.project.command import Command, placeholders
from harness.project.declare import Family, declare
from harness.project.found.freshness import Build
from harness.project.found.locating import FamilySearch, Production, matches

Axes = tuple[str, str]
"""An arch and a flavor."""


class _Found(NamedTuple):
    """The files of one arch and flavor."""

    folder: Path  # Ids start below it, so that moving the build renames no case.
    paths: list[Path]


class _Unbuilt(GoldenError):
    """The cases cannot be listed. That fails this family, and no other."""


@dataclass(frozen=True)
class Files:
    where: str
    glob: str  # Inside `{tmp}` if there is a command.
    run: Sequence[str]
    env: Mapping[str, str]
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not self.run and (self.env or "{tmp}" in self.glob):
            raise GoldenError(f"{self.where}: `env` and {{tmp}} need a command. Name it in `run`.")
        if self.run and "tmp" not in self._given:
            raise GoldenError(
                f"{self.where}: the command must write into {{tmp}}. Pass that in `run` or `env`."
            )
        try:
            if self.run:
                Command([*self.run, *self.env.values()]).check_placeholders(())
        except GoldenError as error:
            raise GoldenError(f"{self.where}: {error}") from None
        self._declared(print, {})  # Checks the options, before any command runs.

    @property
    def _given(self) -> set[str]:
        """The placeholders that the command gets."""
        return placeholders([*self.run, *self.env.values()])

    @property
    def _axes(self) -> tuple[str, ...]:
        """A command runs in each flavor's environment, as any emitter does."""
        named = self._given | placeholders([self.glob])
        return tuple(axis for axis in ("arch", "flavor") if axis in named or (axis == "flavor" and self.run))

    def _declared(self, read: Any, defaults: Mapping[str, Any]) -> Family:
        return declare(read, self.where, {**defaults, **self.options, "axes": self._axes})

    def families(self, search: FamilySearch) -> list[Family]:
        """Runs in a worker, so that another revision's `setup` has built the files by then."""
        for axis, names in (("arch", search.archs), ("flavor", search.flavors)):
            if ids.NO_AXIS in names and axis in self._given | placeholders([self.glob]):
                raise GoldenError(f"{self.where}: {{{axis}}} needs the project's `{axis}s`. List them.")
        try:
            found = self._search(search)
        except _Unbuilt as why:
            return [replace(self._declared(partial(_fail, str(why)), {}), unbuilt=str(why))]

        has_outputs = "outputs" in self.options
        points = {
            axes: [{"file": name} for name in _names(each, has_outputs)] for axes, each in found.items()
        }
        distinct = {ids.params_label(point): point for each in points.values() for point in each}
        paths = [path for each in found.values() for path in each.paths]
        # The point with no parameters is the one case of an unsupported arch or flavor.
        defaults: dict[str, Any] = {"params": [*distinct.values(), {}]}
        if not has_outputs:
            defaults["kind"] = kinds.of_files(paths)
        inputs = () if self.run else self.options.get("inputs") or ()
        builds = {
            axes: Build(search.root, each.folder, each.paths, inputs, search.state, search.unwatched)
            for axes, each in found.items()
        }
        listed = {axes: tuple(map(ids.params_label, each)) for axes, each in points.items()}
        return [replace(self._declared(partial(self._read, builds, search.limit), defaults), listed=listed)]

    def _search(self, search: FamilySearch) -> dict[Axes, _Found]:
        archs = search.archs if "arch" in self._axes else [ids.NO_AXIS]
        flavors = search.flavors if "flavor" in self._axes else [ids.NO_AXIS]
        declared = self._declared(print, {})
        # The longest first, so that sm_90 does not take the files of sm_90a.
        every = sorted(itertools.product(archs, flavors), key=lambda axes: -len("".join(axes)))
        wanted = [a for a in every if a[1] in (*search.own_flavors, ids.NO_AXIS) and not declared.excuse(*a)]
        tops = self._produced(wanted, search) if self.run else dict.fromkeys(wanted, search.root)

        found = {}
        for top in dict.fromkeys(tops.values()):
            owners = self._owners(top, every)
            for axes in (axes for axes in wanted if tops[axes] == top):
                pattern = self._filled(*axes)
                paths = [path for path, owner in owners.items() if owner == pattern]
                if not paths:
                    advice = "See that `run` writes into {tmp}" if self.run else "Build first"
                    where = "".join(f" for {name}" for name in axes[:1] if name != ids.NO_AXIS)
                    raise _Unbuilt(f"{self.glob!r} matches no file{where}. {advice}, or fix `glob`.")
                found[axes] = _Found(_split(top, pattern)[0], paths)
        return found

    def _produced(self, wanted: list[Axes], search: FamilySearch) -> dict[Axes, Path]:
        """The folder for each. A command that is not told the arch runs once for all of them."""
        timeout, given = self.options.get("timeout") or search.timeout, self._given
        productions = {
            (arch, flavor): Production(
                tuple(self.run),
                tuple(sorted(self.env.items())),
                arch if "arch" in given else ids.NO_AXIS,
                flavor if "flavor" in given else ids.NO_AXIS,
                timeout,
            )
            for arch, flavor in wanted
        }
        produced = search.produce(list(productions.values()))
        for each in produced.values():
            if each.failure:
                raise _Unbuilt(each.failure)
        return {axes: produced[production].folder for axes, production in productions.items()}

    def _owners(self, top: Path, every: list[Axes]) -> dict[Path, str]:
        """Each file under `top`, with the filled-in glob that it belongs to."""
        owners: dict[Path, str] = {}
        for pattern in dict.fromkeys(self._filled(*axes) for axes in every):
            for path in self._matches(top, pattern):
                owners.setdefault(path, pattern)
        anywhere = self.glob
        for name in ("arch", "flavor"):
            anywhere = anywhere.replace(f"{{{name}}}", "?*")
        while "?**" in anywhere:  # `**` is valid only as a whole folder.
            anywhere = anywhere.replace("?**", "?*")
        for stray in (
            sorted(set(self._matches(top, anywhere)) - owners.keys()) if anywhere != self.glob else ()
        ):
            raise _Unbuilt(
                f"{stray.relative_to(top)} fits {self.glob!r}, but with no arch or flavor of the project. "
                "Add that to `archs` or `flavors`, or narrow `glob`."
            )
        return owners

    def _filled(self, arch: str, flavor: str) -> str:
        return self.glob.replace("{arch}", glob.escape(arch)).replace("{flavor}", glob.escape(flavor))

    def _matches(self, top: Path, pattern: str) -> Iterator[Path]:
        return filter(Path.is_file, matches(*_split(top, pattern), self.where))

    def _read(self, builds: Mapping[Axes, Build], limit: int, case: Case) -> bytes | dict[str, bytes]:
        build, name = builds[case.arch, case.flavor], case.params["file"]

        def read(path: Path) -> bytes:
            build.require_fresh(path)
            with path.open("rb") as file:
                return file.read(limit + 1)

        if "outputs" not in self.options:
            return read(build.folder / name)
        paths = {output: build.folder / f"{name}.{output}" for output in self.options["outputs"]}
        for output, path in paths.items():
            is_due = ids.is_among(case.arch, self.options.get("output_archs", {}).get(output, ()))
            if path.is_file() != is_due:
                state = "is missing. Fix the build" if is_due else "is not expected on this arch. Remove it"
                raise GoldenError(f"{name}.{output} {state}, or fix `outputs` and `output_archs`.")
        return {output: read(path) for output, path in paths.items() if path.is_file()}


def _split(top: Path, pattern: str) -> tuple[Path, str]:
    """The glob's last fixed folder, and the rest of it."""
    parts = Path(pattern.removeprefix("{tmp}/")).parts
    fixed = next((at for at, part in enumerate(parts) if set(part) & set("*?[")), len(parts) - 1)
    return top.joinpath(*parts[:fixed]), "/".join(parts[fixed:])


def _names(found: _Found, has_outputs: bool) -> list[str]:
    """With outputs, the files that differ only in their suffix are one case."""
    paths = (path.with_suffix("") if has_outputs else path for path in found.paths)
    return sorted({path.relative_to(found.folder).as_posix() for path in paths})


def _fail(why: str, _case: Case) -> bytes:
    raise GoldenError(why)
