"""The record of one blessing."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime

from harness.errors import GoldenError

FORMAT = 1


@dataclass(frozen=True)
class Blessing:
    id: str
    reason: str
    author: str
    time: datetime
    commit: str | None  # What was checked out.
    dirty: bool  # Whether sources differed from that commit.
    link: str | None
    host: str
    tools: Mapping[str, Mapping[str, str]]  # By flavor, then by tool.
    verified: Mapping[str, Mapping[str, str | int | None]]  # By flavor: the LLVM, and its counts of cases.
    changes: Mapping[str, Mapping[str, int]]  # By family, then by status.
    # By family, the cases that were run on emulated lanes, counted by verdict.
    behaviour: Mapping[str, Mapping[str, int]] = field(default_factory=dict)


def render(blessing: Blessing) -> str:
    record = {"format": FORMAT, **asdict(blessing), "time": blessing.time.isoformat(timespec="milliseconds")}
    if not blessing.behaviour:
        del record["behaviour"]
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


def parse(text: str, file: str) -> Blessing:
    try:
        record = json.loads(text)
        if (version := record.pop("format")) != FORMAT:
            raise GoldenError(f"{file} has format {version}, and this is {FORMAT}. Upgrade golden-harness.")
        blessing = Blessing(**{**record, "time": datetime.fromisoformat(record["time"])})
        words = (blessing.reason, blessing.author, blessing.host, blessing.commit or "", blessing.link or "")
        parts = blessing.tools, blessing.verified, blessing.changes, blessing.behaviour
        tables = [table for part in parts for table in part.values()]
        if not (all(isinstance(w, str) for w in words) and all(isinstance(t, dict) for t in tables)):
            raise TypeError("a field has the wrong type")
        if not all(isinstance(n, int) for table in blessing.behaviour.values() for n in table.values()):
            raise TypeError("a count is no number")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise GoldenError(f"{file} is not a blessing record ({error}). Restore it from git.") from None
    return blessing
