"""goldens/rocke.json: the golden files that were imported, and what an export needs besides the pins."""

import json
import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import GoldenError
from harness.files import write_atomically
from harness.gate.rocke import golden_file
from harness.gate.rocke.golden_file import GoldenFile
from harness.pins.file import FamilyPins
from harness.pins.goldens import Goldens
from harness.project.found.indexed import OWN_IR, PROTOCOL
from harness.project.toml import is_strings
from harness.wording import listed

REASON = "imported from "
UNNAMED = "earlier"
"""Stands for the file that the first release imported, since it kept no name."""


@dataclass(frozen=True)
class Registered:
    families: frozenset[str]
    rest: GoldenFile  # Its aliases, and the hashes that did not become pins.


def path_of(goldens: Goldens) -> Path:
    return goldens.folder / "rocke.json"


def name_of(file: Path, root: Path) -> str:
    """Its path from golden.toml, since rocKE's two files may have one name."""
    return Path(os.path.relpath(file.resolve(), root.resolve())).as_posix()


def indexed(pinned: Mapping[str, FamilyPins]) -> set[str]:
    """The pinned families, as a golden file names them."""
    return {n.removesuffix(OWN_IR) for n, file in pinned.items() if file.rules.get("protocol") == PROTOCOL}


def read(goldens: Goldens, pinned: Mapping[str, FamilyPins]) -> dict[str, Registered]:
    path = path_of(goldens)
    if not path.exists():
        return _unnamed(goldens, pinned, GoldenFile())
    where = os.path.relpath(path)
    top = golden_file.load(path.read_text("utf-8-sig", "replace"), where)
    if not isinstance(top, dict) or "files" not in top:
        return _unnamed(goldens, pinned, golden_file.checked(top, where, None, is_whole=False)[0])
    files = top["files"]
    if not isinstance(files, dict) or not all(
        isinstance(each, dict) and is_strings(each.get("families")) for each in files.values()
    ):
        raise GoldenError(f"{where}: each of its `files` needs a list of `families`. Restore it from git.")
    owners = Counter(family for each in files.values() for family in set(each["families"]))
    if shared := sorted(family for family, count in owners.items() if count > 1):
        raise GoldenError(f"{where} lists {listed(shared)} under two files. Keep each family under one.")
    return {
        name: Registered(
            frozenset(each.pop("families")),
            golden_file.checked(each, f"{where}, {name}", None, is_whole=False)[0],
        )
        for name, each in files.items()
    }


def _unnamed(goldens: Goldens, pinned: Mapping[str, FamilyPins], rest: GoldenFile) -> dict[str, Registered]:
    """The first release wrote the rest of one file, or nothing. Its blessings name the families."""
    records = map(goldens.read_blessing, goldens.blessing_ids())
    imported = {n.removesuffix(OWN_IR) for r in records if r.reason.startswith(REASON) for n in r.changes}
    families = imported & indexed(pinned)
    if not families and rest == GoldenFile():
        return {}
    return {UNNAMED: Registered(frozenset((families or indexed(pinned)) | rest.families()), rest)}


def with_file(
    files: Mapping[str, Registered], name: str, new: Registered, only_flavor: str | None
) -> dict[str, Registered]:
    """Replaces the file of that name, and keeps the others. Raises if that would lose one.

    A file with `only_flavor` is one flavor's part of the file that already has its families.
    """
    others = {
        n: each for n, each in files.items() if n not in (name, UNNAMED) and each.families & new.families
    }
    if only_flavor and len(others) == 1 and name not in files:
        name = others.popitem()[0]
    for other, each in others.items():
        raise GoldenError(
            f"{name} and {other} both have {listed(sorted(each.families & new.families))}, and a family "
            f"belongs to one golden file. If this is a newer copy of {other}, add: --as {other}. "
            f"If the family has moved, import today's {other} first."
        )
    if (old := files.get(name)) and old.families and not old.families & new.families:
        raise GoldenError(
            f"another file was imported as {name}, with {listed(sorted(old.families))}. "
            "Give this one a name of its own: --as NAME"
        )
    if old and only_flavor:
        kept = {flavor: hashes for flavor, hashes in old.rest.ll.items() if flavor != only_flavor}
        rest = GoldenFile(kept | new.rest.ll, old.rest.ir_canonical | new.rest.ir_canonical, old.rest.aliases)
        new = Registered(old.families | new.families, rest)
    result = dict(files)
    if (unnamed := result.pop(UNNAMED, None)) and (left := unnamed.families - new.families):
        result[UNNAMED] = Registered(left, _only(unnamed.rest, left))
    return result | {name: new}


def _only(file: GoldenFile, families: Collection[str]) -> GoldenFile:
    def of(hashes: golden_file.Hashes) -> golden_file.Hashes:
        return {family: each for family, each in hashes.items() if family in families}

    by_flavor = {flavor: of(hashes) for flavor, hashes in file.ll.items() if of(hashes) or not hashes}
    return GoldenFile(by_flavor, of(file.ir_canonical), file.aliases)


def write(goldens: Goldens, files: Mapping[str, Registered]) -> None:
    """Hold the lock."""
    entries = {
        name: {"families": sorted(each.families), "schema": 2, **vars(each.rest)}
        for name, each in files.items()
    }
    write_atomically(path_of(goldens), json.dumps({"files": entries}, indent=2, sort_keys=True) + "\n")
