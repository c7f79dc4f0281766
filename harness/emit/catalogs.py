"""Catalogs as JSON, for a run that does not import the families."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.emit.protocol import Catalog, Description, Output


def portable(catalogs: Mapping[str, Catalog]) -> dict[str, Catalog]:
    """Without the checkout's path, which differs between machines."""
    distinct = {
        id(each): Catalog(each.archs, {name: replace(f, where="") for name, f in each.families.items()})
        for each in catalogs.values()
    }
    return {flavor: distinct[id(catalog)] for flavor, catalog in catalogs.items()}


def to_json(catalogs: Mapping[str, Catalog]) -> list[dict[str, Any]]:
    """Flavors that found the same families share one copy of them."""
    distinct = {id(catalog): catalog for catalog in catalogs.values()}.values()
    order = list(catalogs)
    return [
        {
            "flavors": {name: order.index(name) for name in order if catalogs[name] is catalog},
            "archs": catalog.archs,
            "families": [
                vars(family) | {"outputs": {name: vars(output) for name, output in family.outputs.items()}}
                for family in catalog.families.values()
            ],
        }
        for catalog in distinct
    ]


def from_json(entries: list[dict[str, Any]]) -> dict[str, Catalog]:
    found: dict[int, tuple[str, Catalog]] = {}
    for entry in entries:
        catalog = Catalog(tuple(entry["archs"]), {f["name"]: _description(f) for f in entry["families"]})
        found |= {place: (name, catalog) for name, place in entry["flavors"].items()}
    return dict(found[place] for place in sorted(found))


def _description(fields: dict[str, Any]) -> Description:
    fields = fields | {name: tuple(fields[name]) for name in ("axes", "labels", "engines")}
    fields["outputs"] = {
        name: Output(**output | {"archs": tuple(output["archs"])})
        for name, output in fields["outputs"].items()
    }
    if fields["listed"]:
        fields["listed"] = {axes: tuple(labels) for axes, labels in fields["listed"].items()}
    return Description(**fields)
