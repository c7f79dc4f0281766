"""Each incident is a patch in this folder. Above its diff stand a title and the story, which git skips."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import GoldenError, nearest

DEFAULT = "nsw"


@dataclass(frozen=True)
class Incident:
    name: str
    title: str
    story: str
    patch: Path


def incidents() -> dict[str, Incident]:
    return {patch.stem: _read(patch) for patch in sorted(Path(__file__).parent.glob("*.patch"))}


def named(name: str) -> Incident:
    known = incidents()
    if name not in known:
        raise GoldenError(f"there is no incident {name!r}. {nearest(name, known)}")
    return known[name]


def _read(patch: Path) -> Incident:
    title, _, story = patch.read_text("utf-8").partition("\ndiff --git ")[0].partition("\n")
    return Incident(patch.stem, title, story.strip(), patch)
