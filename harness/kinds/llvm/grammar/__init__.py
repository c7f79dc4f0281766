"""LLVM's grammar, for the parts of a module that the canonical form drops.

Each function here reads one piece of text without its module, so that its answer can be remembered. It
returns what the piece needs of the module, or raises `Malformed`. For `!DILocation(line: 3, scope: !7)`
the one need is `("!7", "a local scope")`.
"""

Need = tuple[str, str]
"""A name with its sigil, and what it must be: a sort of node, the type of a value, or `A_TYPE`."""

A_TYPE = "a type"


class Malformed(Exception):
    """No LLVM that this package knows would parse it. The argument, if any, is the part at fault."""
