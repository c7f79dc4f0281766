"""Writing a blessing so that, whenever the writer is killed, no record claims more than was written.

Each record is first written with no changes, so that no pin names a blessing that is missing. Then come
the pin files, and last the counts. A journal lets the next `rebless` fill those in after a kill.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.files import write_atomically
from harness.outcomes import sha256
from harness.pins import blessing, file
from harness.pins.blessing import Blessing
from harness.pins.file import FamilyPins
from harness.pins.goldens import Goldens

_JOURNAL = "blessing/journal.json"


def write_blessings(
    goldens: Goldens, state: Path, records: Sequence[Blessing], files: Mapping[str, FamilyPins]
) -> None:
    """Hold the goldens' lock. `state` is the checkout's own folder, which git ignores."""
    planned = {name: sha256(_bytes(name, each)) for name, each in files.items()}
    (state / _JOURNAL).parent.mkdir(exist_ok=True)
    journal = {"records": list(map(blessing.render, records)), "files": planned}
    write_atomically(state / _JOURNAL, json.dumps(journal))
    try:
        for record in records:
            goldens.write_blessing(replace(record, changes={}, behaviour={}))
        goldens.write(files)
    finally:
        finish_blessings(goldens, state)


def _bytes(family: str, pins: FamilyPins) -> bytes:
    return file.render(family, pins).encode(errors="backslashreplace") if pins.pins else b""


def finish_blessings(goldens: Goldens, state: Path) -> None:
    """Gives each unfinished record the changes of the pin files that were written. Hold the goldens' lock."""
    path = state / _JOURNAL
    if not path.exists():
        return
    journal = json.loads(path.read_text("utf-8"))
    paths = {family: goldens.pin_path(family) for family in journal["files"]}
    texts = {family: each.read_bytes() if each.exists() else b"" for family, each in paths.items()}
    as_planned = {family for family, text in texts.items() if sha256(text) == journal["files"][family]}
    for record in (blessing.parse(text, str(path)) for text in journal["records"]):
        # A file that was edited since still names the blessing.
        written = {
            f: n for f, n in record.changes.items() if f in as_planned or record.id.encode() in texts[f]
        }
        if written and goldens.record_path(record.id).exists():
            ran = {family: counts for family, counts in record.behaviour.items() if family in written}
            goldens.write_blessing(replace(record, changes=written, behaviour=ran))
        else:
            goldens.record_path(record.id).unlink(missing_ok=True)
    goldens.clear_litter()
    path.unlink()


def is_unfinished(state: Path) -> bool:
    return (state / _JOURNAL).exists()
