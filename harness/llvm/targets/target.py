"""What the harness needs to know about one vendor: how to compile for it, and how to read the result."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.kinds.kind import Kind

_NOTHING = re.compile("(?!)")

Moves = Mapping[str, tuple[int, int]]
"""The old and the new value of figures or mnemonics, by name."""


class Destination(NamedTuple):
    """What LLVM is asked to compile for."""

    triple: str  # Empty if the module names none.
    arch: str
    appendix: str = ""  # IR to add to the module.


@dataclass(frozen=True, eq=False)
class Target:
    kind: Kind  # The kind of its assembly.
    mnemonics: Callable[[str], Iterable[str]]  # Gives the mnemonic of each instruction of the assembly.
    comparable: Callable[[str], str]  # The assembly without what cannot affect the program.
    # Classes of mnemonics that are counted together. A mnemonic is in the first that matches.
    classes: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    resources: Callable[[str], Mapping[str, int]] = lambda assembly: {}  # Registers, spills and so on.
    unmeasured: Callable[[str], str] = lambda assembly: ""  # Says which resources are unknown, and why.
    # Names the tool that measured the resources, if not LLVM.
    measured_by: Callable[[str], str] = lambda assembly: ""
    functions: Callable[[str], Mapping[str, str]] = lambda assembly: {}  # Splits the assembly by function.
    costs: tuple[str, ...] = ()  # The figures whose growth makes a kernel slower.
    compare_and_swap: re.Pattern[str] = _NOTHING  # A pattern of mnemonics.
    # Given old and new assembly, says which waits and scopes were lost or weakened.
    weakened: Callable[[str, str], Iterable[str]] = lambda old, new: ()
    attributes: re.Pattern[str] = _NOTHING  # The string attributes and module flags that its backend reads.

    triples: re.Pattern[str] = _NOTHING
    archs: re.Pattern[str] = _NOTHING
    signs: re.Pattern[str] = _NOTHING  # Matches text that only IR for this target has.
    needs_arch: bool = False
    # The address spaces to which an option of LLVM's gives 32-bit pointers.
    short_pointer_spaces: frozenset[int] = frozenset()
    # Given the module's text and LLVM's major version, adds the settings that this LLVM needs.
    complete: Callable[[Destination, str, int], Destination] = lambda destination, text, major: destination
    # Given the module's text, puts back into the assembly what dropping debug information took out.
    restore: Callable[[str, str], str] = lambda assembly, text: assembly
