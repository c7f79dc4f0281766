from harness.kinds import BUILT_IN

canonical = BUILT_IN["amdgcn"].canonical


def test_a_semicolon_starts_a_comment_only_in_amdgpu_assembly():
    assert canonical("s_nop 0 ; one\n") == canonical("s_nop 0 ; two\n")
    assert canonical("nop; incl %eax\n") != canonical("nop; decl %eax\n")
    assert canonical("; one\nnop\n") == canonical("; two\nnop\n")
