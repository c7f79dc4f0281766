"""What the harness needs to know about one vendor's machine code."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from harness.kinds.kind import Kind


@dataclass(frozen=True, eq=False)
class Target:
    kind: Kind  # Of its assembly.
    mnemonics: Callable[[str], Iterable[str]]  # One for each instruction of the assembly.
    comparable: Callable[[str], str]  # The assembly without what cannot affect the program.
    # Classes of mnemonics that are counted together. A mnemonic is in the first that matches.
    classes: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    resources: Callable[[str], Mapping[str, int]] = lambda assembly: {}  # Registers, spills and so on.
