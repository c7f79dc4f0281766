"""The parts of an imported file that did not become pins, kept so that an export gives the same file."""

import json
from pathlib import Path

from harness.files import write_atomically
from harness.gate.rocke.golden_file import GoldenFile, parse
from harness.pins.goldens import Goldens


def _path(goldens: Goldens) -> Path:
    return goldens.folder / "rocke.json"


def read(goldens: Goldens) -> GoldenFile:
    """Returns the aliases, and the sections for which the project has no flavor or canonicalizer."""
    path = _path(goldens)
    return (
        parse(path.read_text("utf-8-sig"), str(path), None, is_whole=False)[0]
        if path.exists()
        else GoldenFile()
    )


def write(goldens: Goldens, remainder: GoldenFile) -> None:
    with goldens.lock():
        if remainder == GoldenFile():
            _path(goldens).unlink(missing_ok=True)
        else:
            write_atomically(
                _path(goldens), json.dumps({"schema": 2, **vars(remainder)}, indent=2, sort_keys=True) + "\n"
            )
