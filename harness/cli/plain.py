"""Parses the commonest command lines without Typer, which takes as long to load as a cached check."""

import os
import re
from collections.abc import Sequence
from typing import Any


def options(arguments: Sequence[str]) -> dict[str, Any] | None:
    """Returns the options of a simple command line. Otherwise returns None, and Typer parses it."""
    if "_CHECK_GOLDEN_COMPLETE" in os.environ:
        return None
    found: dict[str, Any] = {"patterns": []}
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            found["patterns"].append(word)
        elif word == "--no-cache":
            found["cache"] = False
        elif word == "--why":
            found["why"] = True
        elif word == "--json" and (file := next(words, "")):
            found["json_file"] = file
        elif word in ("--jobs", "-j") and re.fullmatch("[1-9][0-9]?", count := next(words, "")):
            found["jobs"] = int(count)
        else:
            return None
    return found


def files_to_hash(arguments: Sequence[str]) -> Sequence[str]:
    """Returns the files of `golden hash FILE...`, if the command has no option."""
    is_plain = arguments[:1] == ["hash"] and not any(word.startswith("-") for word in arguments)
    return arguments[1:] if is_plain else ()


def target_to_show(arguments: Sequence[str]) -> str | None:
    """Returns the target of `golden show TARGET`, if the command has no option."""
    match arguments:
        case ["show", target] if not target.startswith("-"):
            return target
    return None
