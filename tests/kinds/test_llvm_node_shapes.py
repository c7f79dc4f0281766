"""Nodes of one shape share a parse, which must give what each node's own parse gives."""

import re
from pathlib import Path

from harness.kinds.llvm import doubts
from harness.kinds.llvm.grammar import nodes
from harness.kinds.llvm.lexer import mask

EDITS = [("", ""), (r"!(\d)", r"!0\1"), (r'"[^"]*"', '""'), (r"!\d+", "!3"), (r"(\w+): ", r"x\1: ")]


def test_a_shape_needs_what_its_node_needs():
    written = re.findall(r"^!\d+ = (.*)", mask(Path(__file__).with_name("debug_info.ll").read_text()), re.M)
    assert len(written) > 10
    by_shape, exactly = doubts._by_shape(nodes.node), doubts._needs_of(nodes.node)
    for node in (re.sub(*edit, each) for each in written for edit in EDITS):
        assert by_shape(node) == exactly(node), node
