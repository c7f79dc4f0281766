"""Exporting the pins of indexed families as a golden file."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from harness import ids
from harness.errors import GoldenError
from harness.gate.rocke import register
from harness.gate.rocke.golden_file import GoldenFile
from harness.gate.rocke.register import Registered
from harness.outcomes import Digests
from harness.pins.file import FamilyPins
from harness.pins.goldens import Goldens
from harness.project.config import Project
from harness.project.found.indexed import OWN_IR, Indexed
from harness.wording import listed

_INDEXED = re.compile(r"[^/]+/-/[^/]+/index=(\d+)")


class Exported(NamedTuple):
    file: GoldenFile
    left_out: list[str]  # Pinned families that belong to no golden file.


def export(project: Project, generation: int, wanted: str | None) -> Exported:
    """`wanted` is the name or path of an imported file. It may be left out unless there are several."""
    goldens = Goldens(project.goldens)
    pinned = goldens.read_all()
    files, families, left_out = register.read(goldens, pinned), register.indexed(pinned), set[str]()
    if wanted is None and len(files) < 2:
        rest = next((each.rest for each in files.values()), GoldenFile())
    else:
        name = _chosen(files, wanted, project.root)
        owners = dict(_owners(project, files, families))
        rest, left_out = files[name].rest, families - owners.keys()
        families = {family for family in families if owners.get(family) == name}

    pins = _hashes(pinned, families)
    if not (pins.ll or rest.ll):
        raise GoldenError(
            "no [[indexed]] family is pinned, so there is nothing to export. Import or bless first."
        )
    by_flavor = {flavor: rest.ll.get(flavor, {}) | pins.ll.get(flavor, {}) for flavor in rest.ll | pins.ll}
    file = GoldenFile(by_flavor, rest.ir_canonical | pins.ir_canonical)
    for alias, target in rest.aliases.items() if generation == 3 else ():
        # An alias whose pins now differ from its target's is exported as a flavor of its own.
        if target in file.ll and _hashed(file.ll.get(alias, file.ll[target])) == _hashed(file.ll[target]):
            file.aliases[alias] = target
            file.ll.pop(alias, None)
    return Exported(file, sorted(left_out))


def _hashed(families: Mapping[str, Mapping[str, str]]) -> dict[str, Mapping[str, str]]:
    return {family: hashes for family, hashes in families.items() if hashes}


def _chosen(files: Mapping[str, Registered], wanted: str | None, root: Path) -> str:
    for name in (register.name_of(Path(wanted), root), wanted) if wanted else ():
        if name in files:
            return name
    if not files:
        raise GoldenError(f"no file was imported as {wanted}. Leave it out, to export every family.")
    problem = f"no file was imported as {wanted}" if wanted else "several golden files were imported"
    raise GoldenError(f"{problem}. Name the one to export: {listed(sorted(files), 50)}")


def _owners(project: Project, files: Mapping[str, Registered], pinned: set[str]) -> Iterator[tuple[str, str]]:
    """Each family with its file. One that no file lists joins the file of the emitters in its folder."""
    owners = {family: name for name, each in files.items() for family in each.families}
    yield from owners.items()
    folders = {
        family: script.parent
        for source in project.sources
        if isinstance(source, Indexed)
        for family, script in source.scripts(project.root)
    }
    for family in sorted(pinned & folders.keys() - owners.keys()):
        beside = {name for other, name in owners.items() if folders.get(other) == folders[family]}
        if len(beside) > 1:
            where = os.path.relpath(register.path_of(Goldens(project.goldens)))
            raise GoldenError(
                f"the family {family} could belong to any of {listed(sorted(beside))}. "
                f"Add it to the `families` of one of them in {where}."
            )
        yield from ((family, name) for name in beside)


def _hashes(pinned: Mapping[str, FamilyPins], families: set[str]) -> GoldenFile:
    file = GoldenFile()
    for name, pins in pinned.items():
        family = name.removesuffix(OWN_IR)
        for case, pin in pins.pins.items() if family in families else ():
            if not ((index := _INDEXED.fullmatch(case)) and isinstance(pin.content, Digests)):
                continue
            if name.endswith(OWN_IR):
                file.ir_canonical.setdefault(family, {})[index[1]] = pin.content.canonical
            else:
                of_flavor = file.ll.setdefault(ids.axes_of(case)[1], {})
                of_flavor.setdefault(family, {})[index[1]] = pin.content.raw
    return file
