"""A result as JSON and back, so that it can outlive its run's scratch folder or move to another process.

Unlike the JSON report, this keeps everything, the texts included, and only the same release can read it.
"""

import base64
import json
from collections.abc import Set
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from harness.causes.evidence.model import Evidence
from harness.causes.evidence.tally import Tally
from harness.causes.grouping.cause import Cause
from harness.causes.pairs import Pair
from harness.gate.result import Result
from harness.gate.review.api_models import RunDetail
from harness.outcomes import sha256

_FILE, _BYTES = "\0file", "\0bytes"  # No other mapping has a NUL in a key.

_RESULT = TypeAdapter(Result)
# `Result` and `Explanation` only name these types, since a passing check must not import them.
_RESULT.rebuild(_types_namespace={each.__name__: each for each in (Cause, Evidence, Pair, RunDetail, Tally)})


def dumps(result: Result) -> str:
    """Call it while the result's session is open, since it reads the texts."""

    def plain(value: object) -> object:
        if isinstance(value, Path):
            return {_FILE: base64.b64encode(value.read_bytes()).decode()}
        if isinstance(value, bytes):
            return {_BYTES: base64.b64encode(value).decode()}
        if isinstance(value, Set):
            return list(value)
        if isinstance(value, datetime):
            return value.isoformat()
        raise TypeError(f"a result cannot hold a {type(value).__name__}")

    return json.dumps(_RESULT.dump_python(result, warnings="error"), default=plain)


def loads(text: str, folder: Path) -> Result:
    """Writes the result's texts into `folder`."""

    def with_files(found: dict[str, Any]) -> object:
        if _BYTES in found:
            return base64.b64decode(found[_BYTES])
        if _FILE not in found:
            return found
        data = base64.b64decode(found[_FILE])
        path = folder / sha256(data)
        path.write_bytes(data)
        return path

    return _RESULT.validate_python(json.loads(text, object_hook=with_files))
