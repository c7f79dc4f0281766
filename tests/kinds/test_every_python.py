"""A digest must not depend on the release of Python."""

import re
from pathlib import Path

import harness

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, `(?:x)*+` keeps what a failed repeat took (CPython issue 106052). Write `(?>(?:x)*)`."""
    found = [
        f"{file.name}: {line}"
        for file in Path(harness.__file__).parent.rglob("*.py")
        for line in file.read_text().splitlines()
        if POSSESSIVE_GROUP.search(line)
    ]
    assert found == []
