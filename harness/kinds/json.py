"""JSON. Key order and layout are cosmetic; a number counts as it is spelt, so no digit is rounded away."""

import json
from collections import Counter
from typing import Any

from harness.errors import BadArtifact
from harness.kinds.kind import Kind
from harness.kinds.outline import Tree

MAX_NESTING = 200


class _Spelt(str):
    """A number as it was written. The type tells it from a string that holds digits."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise BadArtifact(f"the JSON key {key!r} is repeated, so one value would hide another. Keep one.")
    return found


def _spelt(value: object, depth: int) -> object:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _spelt(value[key], depth + 1) for key in sorted(value)}
    if isinstance(value, list):
        return [_spelt(member, depth + 1) for member in value]
    return str(value) if isinstance(value, _Spelt) else json.dumps(value)


def outline(text: str) -> Tree:
    try:
        numbers: dict[str, Any] = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), _Spelt)
        return Tree(_spelt(json.loads(text, object_pairs_hook=_unique, **numbers), 0))
    except json.JSONDecodeError as error:
        raise BadArtifact(f"this is not valid JSON: {error}.") from None
    except RecursionError:
        raise BadArtifact(f"the JSON nests deeper than the limit of {MAX_NESTING}.") from None


def _printed(node: object, indent: str) -> str:
    inner = indent + "  "
    if isinstance(node, dict) and node:
        members = (f"{inner}{json.dumps(key)}: {_printed(value, inner)}" for key, value in node.items())
        return "{" + ",".join(members) + indent + "}"
    if isinstance(node, list) and node:
        return "[" + ",".join(inner + _printed(value, inner) for value in node) + indent + "]"
    return str(node)


def canonicalize(text: str) -> str:
    return _printed(outline(text).root, "\n") + "\n"


def _serialize(value: object) -> str:
    try:
        return json.dumps(value, indent=2) + "\n"
    except (TypeError, ValueError) as error:
        raise BadArtifact(
            f"the emitter's data is not JSON: {error}. Return dicts, lists and scalars."
        ) from None


KIND = Kind("json", 1, (".json",), canonicalize, outline, serialize=_serialize, title="JSON")
