import pytest

from harness.causes.diff.tokens import changed_spans

from .drifts import EDITS, changed, diff, kernel, numbered, rows, summaries, swap

OLD = kernel(0)


def function(name, *body):
    return f"define i32 @{name}(i32 %a, i32 %b) {{\n" + "".join(f"  {line}\n" for line in body) + "}\n"


FIRST = function("first", "%c = add i32 %a, %b", "ret i32 %c")
SECOND = function("second", "%c = mul i32 %a, 3", "%d = xor i32 %c, %b", "ret i32 %d")


def test_an_inserted_instruction_is_one_line_although_every_later_number_shifted():
    new = swap(OLD, "(?=  %gid)", "  %unused = freeze i32 %tid\n")
    assert changed(numbered(OLD), numbered(new)) == ["+ %6 = freeze i32 %5"]


@pytest.mark.parametrize("stray", ["%", "!", '@g = global ptr blockaddress(@first, "a\tb")'])
def test_a_line_that_is_no_ir_is_shown_too(stray):
    (shown,) = changed(FIRST, f"{stray}\n{FIRST}")
    assert shown.startswith(f"+ {stray[:30]}")


def test_rows_have_the_emitters_names_the_function_and_the_changed_tokens():
    before, after = (row for row in rows(diff(OLD, swap(OLD, "slt", "sle"))) if row.sign != " ")
    assert after.text.startswith("%inside = icmp sle i32 %x")
    assert before.section == after.section == "@kernel0"
    assert [after.text[a:b] for a, b in changed_spans(after.text, after.counterpart)] == ["sle"]


@pytest.mark.parametrize(
    ("pattern", "replacement", "summary"),
    [
        ('"1,128"', '"1,64"', '"amdgpu-flat-work-group-size": "1,128" → "1,64"'),
        ("nounwind ", "", "attribute nounwind removed"),
        ("nounwind", 'nounwind "a"="b"', 'attribute "a" added ("b")'),
        ('!"float"', '!"int"', 'load: "float" → "int"'),
        (r"(sub i32) (%\w+), %i", r"\1 %i, \2", "sub: operands swapped"),
        ("label %loop, label %done", "label %done, label %loop", "br: targets swapped"),
        ("%m to float", "%n to float", "uitofp: uses another value"),
        ("%acc, %term", "%acc, 1.0", "fadd: a value → 1.0"),
        ("= sub", "= add", "sub → add"),
        ("align 2", "align 8", "store align: 2 → 8"),
        ("load float", "load volatile float", "load: volatile added"),
        ("i32 %n,", "i32 %extra, i32 %n,", "argument inserted"),
        ("getelementptr half", "getelementptr [4 x i8]", "type half → [4 x i8]"),
        ("@kernel0", "@other", "define: @kernel0 → @other"),
        ("@kernel0", "@kernel0_v2", "define: suffix _v2 added to names"),
        ("amdgcn-amd-amdhsa", "amdgpu9.42-amd-amdhsa", "target triple: amdgcn → amdgpu9.42"),
    ],
)
def test_an_edit_reads_as_what_it_is(pattern, replacement, summary):
    assert summaries(numbered(OLD), numbered(swap(OLD, pattern, replacement))) == [summary]


def test_metadata_is_shown_by_content_whatever_its_numbers():
    new = swap(OLD, "!tbaa !0", "!tbaa !0, !nontemporal !3") + "!3 = !{i32 1}\n"
    assert changed(OLD, new.replace("!0", "!9"))[1].endswith(", !nontemporal !{i32 1}")
    assert summaries(OLD, new) == ["load: !nontemporal !{i32 1} added"]


@pytest.mark.parametrize("twin", ["%twin = add nsw i32 %base, %tid", "%twin = add nsw i32 %tid, %base"])
@pytest.mark.parametrize("before", ["%x0", "%x1"])
def test_an_inserted_line_that_equals_its_neighbour_is_the_one_without_users(twin, before):
    assert changed(OLD, swap(OLD, f"(?=  {before} =)", f"  {twin}\n")) == [f"+ {twin}"]


def test_an_inserted_argument_leaves_the_uses_of_its_look_alikes_alone():
    assert changed(OLD, EDITS["argument"](OLD)) == ["+ %extra = argument i32"]


def test_an_inserted_block_takes_the_branch_that_leads_to_it():
    new = swap(OLD, "label %loop, label %tail", "label %loop, label %exit\nexit:\n  br label %tail")
    assert changed(OLD, new) == [
        "- br i1 %again, label %loop, label %tail",
        "+ br i1 %again, label %loop, label %exit",
        "+ exit:",
        "+ br label %tail",
    ]
    assert summaries(OLD, new) == ["label, br inserted"]


def test_a_use_of_another_value_shows_even_when_its_line_reads_the_same():
    body = ["%{} = add i32 %a, 1", "%{} = mul i32 %b, 2", "ret i32 %x"]
    old, new = (function("f", body[0].format(a), body[1].format(b), body[2]) for a, b in ("xy", "yx"))
    assert changed(old, new) == ["- ret i32 %y", "+ ret i32 %x"]


def test_reordered_functions_are_one_edit():
    assert summaries(FIRST + SECOND, SECOND + FIRST) == ["definitions reordered"]


def test_functions_that_are_renamed_and_reordered_keep_their_bodies():
    new = SECOND.replace("second", "two") + FIRST.replace("first", "one")
    assert all("define" in line for line in changed(FIRST + SECOND, new))


def test_an_added_function_is_one_edit():
    (summary,) = summaries(FIRST, FIRST + SECOND)
    assert summary.startswith("function added (@second")


def test_an_edit_in_the_second_of_two_modules():
    old, new = (f"; ModuleID = 'a'\n{OLD}; ModuleID = 'b'\n{text}" for text in (OLD, EDITS["flag"](OLD)))
    assert summaries(old, new) == ["shl: nsw dropped"]
    assert len(changed(old, new)) == 2


def test_lines_of_text_pair_with_their_own_new_version():
    old = "total time: 12 ms\nregisters used by kernel: 40\n"
    new = "total spills seen: none\ntotal time: 15 ms\nregisters held by kernel: 40\n"
    assert sorted(summaries(old, new, "text")) == [
        "'total spills seen: none' inserted",
        "time: 12 → 15",
        "used → held",
    ]


@pytest.mark.parametrize("new", ["a b", "a  b\n", "a b\n\n", "a b \n"])
def test_a_change_of_spacing_in_text_has_a_cause(new):
    assert summaries("a b\n", new, "text")
