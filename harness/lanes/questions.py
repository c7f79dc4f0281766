"""What the gate asks of the emulator. Questions and answers are plain data, for a cache or a cluster.

Importing this does not import NumPy, which an answer from the cache never needs.
"""

from typing import Any

from harness.errors import GoldenError
from harness.lanes.packing import unpacked
from harness.lanes.verdicts import Behaviour
lazy from harness.lanes import running
lazy from harness.lanes.judging import judge


def behaviour(arch: str, old: str, new: str, launches: str = "[]") -> dict[str, Any]:
    """How the two sides compare, as the JSON of a `Behaviour`."""
    try:
        return judge(old, new, arch, unpacked(launches)).to_json()
    except GoldenError as error:
        return Behaviour("unknown", str(error)).to_json()


def violations(arch: str, text: str, launches: str) -> list[tuple[int, str]]:
    """What is wrong under each declared launch, with its number. A launch that cannot run counts too."""
    found, number = [], 1
    try:
        for number, launch in enumerate(unpacked(launches), 1):
            found += [(number, message) for message in running.violations(text, arch, launch)]
    except GoldenError as error:
        found.append((number, f"it cannot run: {error}"))
    return found
