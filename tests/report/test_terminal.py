"""The quick way to print a long list keeps users' text as harmless as the usual way does."""

import io

import pytest

from harness.report.terminal import Terminal


@pytest.mark.parametrize("colours", [False, True])
@pytest.mark.parametrize(
    "text", ["plain → text", "::error::x", "##[group]", "a\x1b[2J\nb", "\u202e", "\udc80"]
)
def test_a_list_is_printed_as_its_lines_are(text, colours):
    lines = [("first", ""), (text, " remark"), ("last", text)]
    quick, usual = (Terminal(stream) for stream in (io.StringIO(), io.StringIO()))
    quick.colours = usual.colours = colours
    quick.say_each(*zip(*lines, strict=True))
    for line, remark in lines:
        usual.say(line, (remark, "dim"))
    assert quick._stream.getvalue() == usual._stream.getvalue()
