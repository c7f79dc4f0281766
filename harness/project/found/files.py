"""`[[files]]`: a family whose cases are the files that a build has produced."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import kinds
from harness.emitter import Case
from harness.errors import GoldenError
from harness.project.declare import Family, declare
from harness.project.found.search import FamilySearch, matches


@dataclass(frozen=True)
class Files:
    where: str
    glob: str
    options: Mapping[str, Any]

    def families(self, search: FamilySearch) -> list[Family]:
        """Looked for in a worker, so that another revision's `setup` has run by then."""
        # Ids start below the fixed folders, so that moving the build folder renames no case.
        parts = Path(self.glob).parts
        fixed = next((at for at, part in enumerate(parts) if set(part) & set("*?[")), len(parts) - 1)
        folder = search.root.joinpath(*parts[:fixed])
        found = sorted(
            path for path in matches(folder, "/".join(parts[fixed:]), self.where) if path.is_file()
        )
        if not found:
            raise GoldenError(f"{self.where}: {self.glob!r} matches no file. Build first, or mend `glob`.")

        def read(case: Case) -> bytes:
            with Path(folder, case.params["file"]).open("rb") as file:
                return file.read(search.limit + 1)

        names = [path.relative_to(folder).as_posix() for path in found]
        kind = kinds.of_suffixes({path.suffix.lower() for path in found})
        return [
            declare(read, self.where, {"kind": kind, **self.options, "params": {"file": names}, "axes": ()})
        ]
