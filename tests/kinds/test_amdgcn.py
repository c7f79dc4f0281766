"""What the kind `amdgcn` drops, with LLVM's assembler as the oracle."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.kinds import BUILT_IN

canonical = BUILT_IN["amdgcn"].canonical
KERNEL = Path(__file__).with_name("kernel.s").read_text()


def test_a_semicolon_starts_a_comment_only_in_amdgpu_assembly():
    assert canonical("s_nop 0 ; one\n") == canonical("s_nop 0 ; two\n")
    assert canonical("nop; incl %eax\n") != canonical("nop; decl %eax\n")
    assert canonical("; one\nnop\n") == canonical("; two\nnop\n")


def test_a_fault_in_debug_information_stays_in_the_text():
    text = canonical(KERNEL.replace(".loc\t2", ".loc\t3"))
    assert text == canonical(text) == canonical(KERNEL) + '.warning "file 3 is not defined"\n'
    assert "warning" not in canonical(KERNEL * 2)


def assembles(text):
    if not (program := shutil.which("llvm-mc-22")):
        pytest.skip("there is no llvm-mc-22")
    argv = [program, "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", "-o", "-"]
    return subprocess.run(argv, input=text.encode(), capture_output=True).returncode == 0


def test_an_edit_that_the_assembler_rejects_never_keeps_the_digest(mutants):
    cosmetic = {
        text for text in mutants(random.Random(0), KERNEL, 200) if canonical(text) == canonical(KERNEL)
    }
    assert len(cosmetic) > 15
    assert [text for text in (KERNEL, canonical(KERNEL), *cosmetic) if not assembles(text)] == []
