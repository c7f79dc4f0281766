"""rocKE's `llvm_gfx_all.json`, in each of its generations."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from harness import ids
from harness.errors import GoldenError, nearest
from harness.outcomes import sha256
from harness.wording import listed

Hashes = dict[str, dict[str, str]]
"""By family, then by index."""

_SECTIONS = ("schema", "ll", "ir_canonical", "aliases", "fingerprint")


@dataclass
class GoldenFile:
    ll: dict[str, Hashes] = field(default_factory=dict)  # By flavor.
    ir_canonical: Hashes = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # Each alias, and the flavor whose hashes it uses.

    def families(self) -> set[str]:
        return {family for hashes in (*self.ll.values(), self.ir_canonical) for family in hashes}

    def fingerprints(self) -> dict[str, str]:
        found: dict[str, dict[str, Any]] = {}
        for flavor, families in self.ll.items():
            for family, hashes in families.items():
                found.setdefault(family, {}).setdefault("ll", {})[flavor] = hashes
        for family, hashes in self.ir_canonical.items():
            found.setdefault(family, {})["ir_canonical"] = hashes
        return {
            f: sha256(json.dumps(v, sort_keys=True, separators=(",", ":")).encode()) for f, v in found.items()
        }


class _Object(dict[str, Any]):
    """A JSON object that remembers its repeated keys."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]


def _repeated(node: object, path: str = "") -> list[str]:
    if not isinstance(node, _Object):
        return []
    below = [found for key, value in node.items() for found in _repeated(value, f"{path}{key}/")]
    return [path + key for key in node.repeated] + below


def load(text: str, name: str) -> Any:
    """JSON in which no key is repeated."""
    try:
        top = json.loads(text, object_pairs_hook=_Object)
    except (ValueError, RecursionError) as error:
        raise GoldenError(f"{name} is not valid JSON: {error}. Fix it, and try again.") from None
    if repeated := _repeated(top):
        raise GoldenError(
            f"{name} repeats {listed(repeated, 50)}, so one hash would hide another. "
            "Keep the right one of each, and try again."
        )
    return top


def checked(top: Any, name: str, flavor: str | None, is_whole: bool = True) -> tuple[GoldenFile, list[str]]:
    """Returns the file and the families with stale fingerprints. Only generation 1 needs `flavor`."""

    def table(value: object, place: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise GoldenError(f"{name}: {place} is {value!r:.60}, not an object. Is it rocKE's golden file?")
        return value

    def hashes(value: object, place: str) -> Hashes:
        for family, indices in table(value, place).items():
            for index, digest in table(indices, f"{place}/{ids.check_name(family, 'a family')}").items():
                if not (
                    re.fullmatch(r"0|[1-9][0-9]{0,8}", index) and re.fullmatch("[0-9a-f]{64}", str(digest))
                ):
                    raise GoldenError(
                        f"{name}: {place}/{family}/{index} is not an index with a SHA-256. Fix it."
                    )
        return {family: dict(indices) for family, indices in table(value, place).items()}

    for key in table(top, "the file").keys() - set(_SECTIONS):
        raise GoldenError(f"{name} has the key {key!r}, which no generation has. {nearest(key, _SECTIONS)}")
    if top.get("schema", 2) != 2:
        raise GoldenError(
            f"{name} has schema {top['schema']!r:.20}; only 2 is known. Upgrade golden-harness."
        )
    if ("schema" in top) == bool(flavor):
        advice = "so leave --flavor out" if flavor else "so say which one it is for: --flavor NAME"
        raise GoldenError(f"{name} names {'its flavors' if flavor else 'no flavor'}, {advice}.")
    by_flavor = {flavor: top.get("ll")} if flavor else table(top.get("ll"), "ll")
    file = GoldenFile(
        {each: hashes(families, f"ll/{each}") for each, families in by_flavor.items()},
        hashes(top.get("ir_canonical", {}), "ir_canonical"),
        dict(table(top.get("aliases", {}), "aliases")),
    )
    for alias, target in file.aliases.items():
        if not isinstance(target, str) or (is_whole and target not in file.ll):
            raise GoldenError(f"{name}: the alias {alias} names {target!r:.60}, which has no hashes. Fix it.")
    if "fingerprint" not in top:
        return file, []
    written, actual = table(top["fingerprint"], "fingerprint"), file.fingerprints()
    return file, sorted(f for f in {*written, *actual} if written.get(f) != {"sha256": actual.get(f)})


def render(file: GoldenFile, generation: int) -> str:
    top: dict[str, Any] = {"schema": 2, "ll": file.ll, "ir_canonical": file.ir_canonical}
    if generation == 3:
        top |= {
            "aliases": file.aliases,
            "fingerprint": {f: {"sha256": d} for f, d in file.fingerprints().items()},
        }
    return json.dumps(top, indent=2, sort_keys=True) + "\n"
