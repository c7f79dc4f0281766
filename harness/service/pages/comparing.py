"""From two stored texts to the diff on a page."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import Depends, Query
from sqlalchemy import Connection

from harness import ids
from harness.causes.diff.findings import diff_lines, diff_own_forms, diff_texts
from harness.causes.diff.model import Diff
from harness.causes.evidence.machine_code import assembly_diff
from harness.kinds import BUILT_IN
from harness.outcomes import decoded
from harness.pins.db import texts
from harness.report.html import diffs
from harness.service.uploaded_texts import OWN_FORM
from harness.service.uploads import signature_id

MACHINE_CODE = "machine code"
REFUSED = "refused: "

_MOST_CACHED, _MOST_OPENED = 8 << 20, 100


@dataclass(frozen=True)
class Window:
    """Which part of a diff to show, and how."""

    view: Literal["unified", "split"] = "unified"
    open: Annotated[str, Query(max_length=4000)] = ""  # Ranges of entries, as `10-30,80-100`.
    start: Annotated[int | None, Query(ge=0, lt=2**31)] = None

    @property
    def opened(self) -> list[range]:
        found = re.findall(r"(\d{1,9})-(\d{1,9})", self.open)
        return [range(int(first), int(stop)) for first, stop in found[-_MOST_OPENED:]]

    def opening(self, entries: range) -> str:
        return ",".join(f"{each.start}-{each.stop}" for each in [*self.opened, entries])


Windowed = Annotated[Window, Depends()]


def text(connection: Connection, project: str, digest: str | None) -> str | None:
    data = texts.get(connection, project, digest)
    return None if data is None else decoded(data)


def compared(
    old: str | None,
    new: str | None,
    kind: str,
    window: Window,
    owners: Mapping[str, str] | None = None,
    own: str | None = None,
) -> diffs.DiffWindow:
    """`owners` has the cause of each signature's id."""
    old, new = old or "", new or ""
    diff = (_cached if len(old) + len(new) < _MOST_CACHED else diff_of)(old, new, kind)
    return diffs.shown(
        diff,
        lambda each: owners.get(signature_id(each)) if owners else None,
        own,
        window.opened,
        window.start,
    )


def file_name(case: str, side: str, kind: str) -> str:
    """What a download is saved as, such as `gemm-gfx942-llvm22-n=1.old.ll`."""
    known = BUILT_IN.get(kind.removeprefix(OWN_FORM))
    suffix = ".s" if kind == MACHINE_CODE else next(iter(known.suffixes if known else ()), ".txt")
    parts = [part for part in re.split("[/#]", unquote(case)) if part != ids.NO_AXIS]
    return download_name(f"{'-'.join(parts)[:180]}.{side}{suffix}")


def download_name(wanted: str) -> str:
    """Anyone can write a link, so the name is made safe for a header, and never ends like a program's."""
    name = re.sub(r"[^-\w.=,+@]", "_", wanted[:220], flags=re.ASCII).lstrip(".")
    suffixes = tuple(suffix for kind in BUILT_IN.values() for suffix in kind.suffixes)
    return name if not name or name.endswith((*suffixes, ".txt")) else f"{name}.txt"


def diff_of(old: str, new: str, kind: str) -> Diff:
    if not (old and new) or old.startswith(REFUSED) or new.startswith(REFUSED):
        return diff_lines(old, new)
    if kind.startswith(OWN_FORM):
        return diff_own_forms(old, new, BUILT_IN[kind.removeprefix(OWN_FORM)])
    return assembly_diff(old, new) if kind == MACHINE_CODE else diff_texts(old, new, BUILT_IN[kind])


_cached = lru_cache(maxsize=4)(diff_of)  # Expanding context asks for the same diff again.
