"""Pairs a removed case with the new case that it became, so that a rename cannot hide a change."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from harness import ids
from harness.causes.diff.findings import Example
from harness.causes.diff.model import Row
from harness.causes.diff.sequences import grouped
from harness.causes.grouping.cause import Cause, Sample
from harness.causes.grouping.statuses import cause
from harness.outcomes import Digests, deciding
from harness.pins.verdict import Judged, Status, Verdict

_MOST_RULES = 64
_MOST_SHOWN = 2
_FAMILY, _ARCH, _FLAVOR, _OUTPUT = "/family", "/arch", "/flavor", "/output"  # No parameter has such a name.

Parts = frozenset[tuple[str, str]]
"""A case id as names and values: its family, arch, flavor, output and each parameter."""


class Rename(NamedTuple):
    old: Judged
    new: Judged

    @property
    def is_pure(self) -> bool:
        return _content(self.old) == _content(self.new)


def renames(verdict: Verdict, before: Collection[str]) -> list[Rename]:
    """`before` has the ids that were pinned. Equal output proves a rename, and similar ids suggest one."""
    gone = {c.id: c for c in verdict.cases if c.status is Status.REMOVED and c.pin and c.id.count("/") == 3}
    come = {c.id: c for c in verdict.cases if c.status is Status.NEW and c.outcome and c.id.count("/") == 3}
    if not (gone and come):
        return []
    parts = {name: _parts(name) for name in (*gone, *come)}
    keys = _similar_ids(parts, gone, come, before)
    found: list[Rename] = []

    def pair(key: Callable[[Judged], Hashable], only_if_sure: bool) -> None:
        theirs = grouped(come.values(), key)
        for value, olds in grouped(gone.values(), key).items():
            news = theirs.get(value, []) if value is not None else []
            if not only_if_sure or len(olds) == 1:
                found.extend(Rename(gone.pop(a.id), come.pop(b.id)) for a, b in zip(olds, news, strict=False))

    def with_content(key: Callable[[Judged], Hashable]) -> Callable[[Judged], Hashable]:
        return lambda case: None if (value := key(case)) is None else (value, _content(case))

    for key in keys:
        pair(with_content(key), only_if_sure=False)
    for key in keys:
        pair(key, only_if_sure=True)
    pair(with_content(lambda case: ids.axes_of(case.id)), only_if_sure=False)
    # What happened to the ids of the pure renames probably happened to the others too.
    rules = Counter((parts[a.id] - parts[b.id], parts[b.id] - parts[a.id]) for a, b in found)
    by_parts = {parts[name]: name for name in come}
    for (lost, gained), _ in rules.most_common(_MOST_RULES):
        for name in [name for name in gone if lost <= parts[name]]:
            if (other := by_parts.get(parts[name] - lost | gained, "")) in come:
                found.append(Rename(gone.pop(name), come.pop(other)))
    return sorted((each for each in found if each.is_pure or _has_texts(each)), key=lambda each: each.new.id)


def _similar_ids(
    parts: dict[str, Parts], gone: Collection[str], come: Collection[str], before: Collection[str]
) -> list[Callable[[Judged], Hashable]]:
    """Keys that are equal for two ids if one thing was renamed. A case that cannot have been gets None."""
    old_names, new_names = (
        {family: {name for case in cases for name, _ in parts[case]} for family, cases in by_family.items()}
        for by_family in (grouped(gone, ids.family_of), grouped(come, ids.family_of))
    )
    kept = {
        f: old_names[f] & new_names[f] for f in old_names if new_names.get(f, old_names[f]) != old_names[f]
    }
    staying = [case for case in before if case not in gone]
    families = set(map(ids.family_of, staying)) | (old_names.keys() & new_names.keys())
    flavors = {(ids.family_of(case), ids.axes_of(case)[1]) for case in staying}

    def by_kept_parameters(case: Judged) -> Hashable:
        names = kept.get(ids.family_of(case.id))
        return None if names is None else frozenset(part for part in parts[case.id] if part[0] in names)

    def by_values(case: Judged) -> Hashable:
        if (names := kept.get(ids.family_of(case.id))) is None:
            return None
        return by_kept_parameters(case), *sorted(value for name, value in parts[case.id] if name not in names)

    def by_all_but_family(case: Judged) -> Hashable:
        return None if ids.family_of(case.id) in families else case.id.partition("/")[2]

    def by_all_but_flavor(case: Judged) -> Hashable:
        is_staying = (ids.family_of(case.id), ids.axes_of(case.id)[1]) in flavors
        return None if is_staying else frozenset(part for part in parts[case.id] if part[0] != _FLAVOR)

    return [by_values, by_kept_parameters, by_all_but_family, by_all_but_flavor]


def _parts(case: str) -> Parts:
    name, _, output = case.partition("#")
    family, arch, flavor, label = name.split("/")
    parameters = [each.partition("=")[::2] for each in label.split(",") if "=" in each]
    outputs = [(_OUTPUT, output)] if output else []
    return frozenset([(_FAMILY, family), (_ARCH, arch), (_FLAVOR, flavor), *outputs, *parameters])


def _content(case: Judged) -> Hashable:
    """The output of a new case, or the pin of a removed one. A removed family has no rule to be exact by."""
    side = case.outcome or case.pin
    return side and deciding(side.content, exact=False)


def _has_texts(rename: Rename) -> bool:
    old, new = rename.old.pin, rename.new.outcome
    return bool(old and new and isinstance(old.content, Digests) and new.artifact)


def are_alike(old: str, new: str) -> bool:
    """Whether two texts share half their words. Two families' ids can be alike by chance."""
    ours, theirs = Counter(old.split()), Counter(new.split())
    return 2 * (ours & theirs).total() >= max(ours.total(), theirs.total())


def rename_causes(found: Iterable[Rename]) -> Iterator[Cause]:
    """Each has both the old and the new ids. A case that also changed has the causes of its diff as well."""
    for how, same in grouped(found, _how).items():
        changed = [each for each in same if not each.is_pure]
        summary = f"{len(same):,} renamed" + (f", {len(changed):,} of them also changed" if changed else "")
        shown = (changed or same)[:_MOST_SHOWN]
        rows = [row for a, b in shown for row in (Row("-", a.id, "", b.id), Row("+", b.id, "", a.id))]
        renamed = {each.new.id: each.old.id for each in same}
        sample = Sample(shown[0].new.id, Example(tuple(rows)))
        plain = cause(f"{summary}: {how}", [*renamed, *renamed.values()], sample)
        yield replace(plain, renamed=renamed)


def _how(rename: Rename) -> str:
    old, new = dict(_parts(rename.old.id)), dict(_parts(rename.new.id))
    words = []
    for name in sorted({*old, *new}):
        if name.startswith("/") and old.get(name) != new.get(name):
            words.append(f"{name[1:]} {old.get(name, 'none')} → {new.get(name, 'none')}")
        elif name not in old or name not in new:
            words.append(f"parameter {name} {'added' if name in new else 'removed'}")
        elif old[name] != new[name]:
            words.append(f"other values of {name}")
    return ", ".join(words)
