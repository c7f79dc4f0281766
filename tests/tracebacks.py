"""Tells a crash of the harness from a user's traceback that a command quotes."""

import re

# The quote may be escaped, in JSON. A stack dump of a hung or killed worker has no comma before `in`.
OUR_FRAME = re.compile(r'/harness/[\w/]+\.py\\?", line \d+, in ')
UNQUOTED = re.compile(r"^(Traceback \(most recent|Exception ignored|Fatal Python error)", re.MULTILINE)


def is_a_crash(out, err, is_ours):
    """Our commands indent what they quote, and leave their own frames out of it."""
    return bool(OUR_FRAME.search(out + err) or (is_ours and UNQUOTED.search(err)))
