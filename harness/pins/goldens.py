"""Reading and writing the goldens folder."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness.errors import GoldenError
from harness.files import TEMPORARY, locked, write_atomically
from harness.pins import blessing, file
from harness.pins.blessing import Blessing
from harness.pins.file import BadMerge, FamilyPins


class Goldens:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records = folder / "blessings"

    def pin_path(self, family: str) -> Path:
        return self.folder / f"{family}.pins"

    def record_path(self, blessing_id: str) -> Path:
        return self.records / f"{blessing_id}.json"

    def families(self) -> list[str]:
        return _stems(self.folder, ".pins")

    def blessing_ids(self) -> set[str]:
        return set(_stems(self.records, ".json"))

    def read(self, family: str) -> FamilyPins:
        return file.parse(family, *_text(self.pin_path(family)))

    def read_all(self) -> dict[str, FamilyPins]:
        return {family: self.read(family) for family in self.families()}

    def read_sides(self, family: str) -> list[FamilyPins]:
        """Both sides of a badly merged file, or just the file if it has no conflict."""
        try:
            return [self.read(family)]
        except BadMerge:
            return file.parse_sides(family, *_text(self.pin_path(family)))

    def read_blessing(self, blessing_id: str) -> Blessing:
        text, name = _text(self.record_path(blessing_id))
        record = blessing.parse(text, name)
        if record.id != blessing_id:
            raise GoldenError(f"{name} holds the blessing {record.id!r}. Restore it from git.")
        return record

    @contextmanager
    def lock(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder):
            yield

    def write_blessing(self, record: Blessing) -> None:
        """The caller holds the lock."""
        self.records.mkdir(exist_ok=True)
        write_atomically(self.record_path(record.id), blessing.render(record))

    def clear_litter(self) -> None:
        """Deletes the temporary files of a writer that was killed. Hold the lock."""
        for folder in (self.folder, self.records):
            (folder / TEMPORARY).unlink(missing_ok=True)

    def write(self, families: Mapping[str, FamilyPins]) -> None:
        """Hold the lock. The file of a family with no pins is deleted."""
        # Deletions first: where case is ignored, `Gemm.pins` and `gemm.pins` are one file.
        for family, pins in sorted(families.items(), key=lambda item: (bool(item[1].pins), item[0])):
            if pins.pins:
                write_atomically(self.pin_path(family), file.render(family, pins))
            else:
                self.pin_path(family).unlink(missing_ok=True)


def _stems(folder: Path, suffix: str) -> list[str]:
    # Unlike glob, iterdir reports a folder that it may not read.
    paths = folder.iterdir() if folder.exists() else ()
    return sorted(path.stem for path in paths if path.suffix == suffix and not path.name.startswith("."))


def _text(path: Path) -> tuple[str, str]:
    name = os.path.relpath(path)
    try:
        return path.read_text("utf-8-sig"), name
    except UnicodeDecodeError:
        raise GoldenError(f"{name} is not UTF-8. Save it as UTF-8, or restore it from git.") from None
