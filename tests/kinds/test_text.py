import pytest

from harness.kinds import BUILT_IN

canonical = BUILT_IN["text"].canonical


@pytest.mark.parametrize("text", ["a b\r\nc\r\n", "a b\rc\r", "\ufeffa b\nc\n"])
def test_line_ends_and_a_bom_are_cosmetic(text):
    assert canonical(text) == "a b\nc\n"


@pytest.mark.parametrize("text", ["a  b\nc\n", "a b \nc\n", "a b\nc", "a b\n\nc\n", "a b\nc\udcff\n"])
def test_every_other_byte_counts(text):
    assert canonical(text) == text
