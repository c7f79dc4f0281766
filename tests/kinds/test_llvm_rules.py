"""Each rule and trap of docs/canonical-form.md, both ways."""

import pytest

from harness.errors import BadArtifact
from harness.kinds import BUILT_IN

canonical = BUILT_IN["llvm"].canonical

MODULE = """; ModuleID = 'kernel'
source_filename = "kernel.cl"
target datalayout = "e-p1:64:64-A5"
target triple = "amdgcn-amd-amdhsa"
%pair = type { i32, float }
@text = constant [8 x i8] c"a  ;%x#0"
@table = global [2 x i32] [i32 1, i32 2] #2
declare void @first(i32)
declare void @unused()
declare i32 @llvm.amdgcn.workitem.id.x() #1
define amdgpu_kernel void @kernel(ptr addrspace(1) noalias %out, i32 %n) #0 {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = alloca %pair, addrspace(5)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, %lane
  %x = load volatile float, ptr addrspace(1) %out, align 4, !alias.scope !3
  %y = fmul contract float %x, 2.0
  %z = call float asm "v_mov_b32 $0, $1 ; %x", "=v,v"(float %y)
  store float %z, ptr addrspace(1) %out, align 4
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  fence syncscope("agent") release
  call void @first(i32 %i) #1
  ret void
}
define internal void @second() {
  ret void
}
attributes #0 = { convergent "key"="one" "other"="two" }
attributes #1 = { nounwind }
attributes #2 = { "bss-section"="a" }
!llvm.module.flags = !{!2}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.count", i32 4}
!2 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!3 = !{!4}
!4 = distinct !{!4, !5}
!5 = distinct !{!5}
"""
GROUP = 'convergent "key"="one" "other"="two"'
END = "!5 = distinct !{!5}\n"
LOCATION = f"""{END}!9 = !DILocation(line: 7, scope: !10)
!10 = distinct !DISubprogram(name: "k")
!11 = !DILocalVariable(name: "i", scope: !10)
!12 = !DIGlobalVariableExpression(var: !13, expr: !DIExpression())
!13 = distinct !DIGlobalVariable(name: "text")
"""
SECOND = "define internal void @second() {\n  ret void\n}\n"
TEXT = '@text = constant [8 x i8] c"a  ;%x#0"\n'
FENCE = '  fence syncscope("agent") release\n'


def edited(edits, text=MODULE):
    for old, new in edits.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


COSMETIC = {
    "comments": {"  ret void": '  ret void ; a "quote and a {\n; define'},
    "block comments": {"add nsw": "add /* why */ nsw"},
    "blank lines": {"\n": "\n\n"},
    "spaces": {"add nsw i32 %i, %lane": "add\tnsw   i32 %i ,%lane", "[ 0, %entry ]": "[0,%entry]"},
    "one line": {"\n  ": " "},
    "a statement over lines": {"add nsw i32 %i, ": "add\n nsw\n i32\n %i,\n"},
    "CRLF": {"\n": "\r\n"},
    "CR": {"\n": "\r"},
    "BOM": {"; ModuleID": "\ufeff; ModuleID"},
    "value names": {"%next": "%sum"},
    "names like the canonical ones": {"%next": "%v0", "%lane": "%b0"},
    "argument names": {"%out": "%target"},
    "block names": {"%done": "%exit", "done:": "exit:"},
    "quoting": {"%next =": '%"next" =', "loop:": '"loop":', "%lane": '%"a; b"'},
    "escapes in a name": {"%next =": '%"n\\65xt" ='},
    "group numbers": {"() #1": "() #7", "%i) #1": "%i) #7", "attributes #1": "attributes #7"},
    "group order": {"attributes #1 = { nounwind }\n": "", END: END + "attributes #1 = { nounwind }\n"},
    "an inline group": {"%n) #0": f"%n) {GROUP}", "%i) #1": "%i) nounwind"},
    "an inline group on a global": {"] #2": '] "bss-section"="a"'},
    "order within a group": {GROUP: '"other"="two" convergent "key"="one"'},
    "a repeated key": {GROUP: f'"key"="zero" {GROUP}'},
    "an unused group": {END: END + "attributes #9 = { cold }\n"},
    "node numbers": {"!4": "!44", "!0": "!17"},
    "node order": {END: "", "!0 = ": END + "!0 = "},
    "a node that nothing reaches": {END: END + '!8 = !{!"spare"}\n'},
    "declaration order": {"declare void @first(i32)\n": "", END: END + "declare void @first(i32)\n"},
    "names in a declaration": {"@first(i32)": "@first(i32 %named)"},
    "an unused intrinsic": {END: END + "declare float @llvm.fabs.f32(float) #1\n"},
    "!dbg": {"%i, %lane": "%i, %lane, !dbg !9", "%n) #0": "%n) #0 !dbg !10", END: LOCATION},
    "!dbg on a global": {'#0"': '#0", !dbg !12', END: LOCATION},
    "#dbg_": {FENCE: FENCE + "#dbg_value(i32 %i, !11, !DIExpression(DW_OP_deref), !9)\n", END: LOCATION},
    "llvm.dbg": {
        FENCE: FENCE + "call void @llvm.dbg.value(metadata i32 %i, metadata !11, metadata !DIExpression())\n",
        END: LOCATION + "declare void @llvm.dbg.value(metadata, metadata, metadata)\n",
    },
    "!DIAssignID": {"(5)": "(5), !DIAssignID !8", END: END + "!8 = distinct !DIAssignID()\n"},
    "locations in a loop": {"!{!0, !1}": "!{!0, !9, !9, !1}", END: LOCATION},
    "debug flags": {"!{!2}": "!{!8, !2}", END: END + '!8 = !{i32 2, !"Debug Info Version", i32 3}\n'},
    "!srcloc": {"(float %y)": "(float %y), !srcloc !8", END: END + "!8 = !{i64 120}\n"},
    "source_filename": {"kernel.cl": "/elsewhere/kernel.cl"},
    "llvm.ident": {END: END + '!llvm.ident = !{!8}\n!8 = !{!"clang version 22.1.9"}\n'},
}
REAL = {
    "spaces in a string": {'c"a  ;': 'c"a \t;'},
    "a comment in a string": {";%x#0": ";%y#0"},
    "a comment in assembly": {'; %x"': '; %y"'},
    "a constraint": {"=v,v": "=v,0"},
    "a function's name": {"@second": "@third"},
    "a global's name": {"@table": "@list"},
    "a type's name": {"%pair": "%couple"},
    "a type's body": {"{ i32, float }": "<{ i32, float }>"},
    "linkage": {"internal": "private"},
    "calling convention": {"amdgpu_kernel ": ""},
    "an argument's attribute": {"noalias ": ""},
    "a function's attribute": {"convergent ": ""},
    "an attribute's value": {'"one"': '"One"'},
    "the last of a repeated key": {GROUP: f'{GROUP} "key"="zero"'},
    "a call's attribute": {"%i) #1": "%i)"},
    "an intrinsic's attribute": {"() #1": "()"},
    "a global's attribute": {'"bss-section"="a"': '"bss-section"="b"'},
    "which group": {"%n) #0": "%n) #1"},
    "a node in a loop": {"i32 4}": "i32 8}"},
    "a module flag": {"i32 500": "i32 600"},
    "distinct": {"!3 = ": "!3 = distinct "},
    "a cycle": {"!{!4, !5}": "!{!5, !4}"},
    "an attachment": {", !alias.scope !3": ""},
    "an attachment's kind": {"!alias.scope": "!noalias"},
    "named metadata": {END: END + "!nvvm.annotations = !{!1}\n"},
    "an unused declaration": {"declare void @unused()\n": ""},
    "instruction order": {FENCE: "", "%i) #1\n": "%i) #1\n" + FENCE},
    "operand order": {"%i, %lane": "%lane, %i"},
    "another operand": {"%next, %n": "%i, %n"},
    "branch targets": {"label %loop, label %done": "label %done, label %loop"},
    "definition order": {SECOND: "", "define amdgpu": SECOND + "define amdgpu"},
    "global order": {TEXT: "", "] #2\n": "] #2\n" + TEXT},
    "nsw": {"nsw ": ""},
    "contract": {"contract ": ""},
    "volatile": {"volatile ": ""},
    "alignment": {"align 4,": "align 8,"},
    "ordering": {"release": "acquire"},
    "scope": {"agent": "workgroup"},
    "triple": {'amdhsa"\n': 'amdpal"\n'},
    "datalayout": {"-A5": "-A5-G1"},
    "unknown syntax in a body": {FENCE: FENCE + "  frobnicate i32 %i\n"},
    "unknown syntax at the top": {END: END + "frobnicate all\n"},
    "unknown syntax after an unused node": {END: END + "!8 = !{} frobnicate\n"},
    "unknown syntax after an unused intrinsic": {END: END + "declare void @llvm.trap() frobnicate\n"},
    "an unused intrinsic declared twice": {END: END + "declare void @llvm.trap()\n" * 2},
    "an unknown attribute": {GROUP: GROUP + " frobnicate(3)"},
    "an undefined value": {"%next, %n": "%next, %v1"},
    "a value defined twice": {"%y": "%x"},
}


@pytest.mark.parametrize("edits", COSMETIC.values(), ids=COSMETIC)
def test_cosmetic(edits):
    assert canonical(edited(edits)) == canonical(MODULE)


@pytest.mark.parametrize("edits", REAL.values(), ids=REAL)
def test_real(edits):
    text = canonical(edited(edits))
    assert text != canonical(MODULE)
    assert canonical(text) == text


@pytest.mark.parametrize(
    "use", [{"!alias.scope !3": "!heapallocsite !9"}, {"i32 500": "!9"}], ids=["attachment", "flag"]
)
def test_debug_nodes_count_when_something_else_reaches_them(use):
    text = edited({END: LOCATION} | use)
    assert canonical(text) != canonical(text.replace("line: 7", "line: 8"))


def function(body, top=""):
    return f"{top}\ndefine i32 @f(i32 %a, i32 %b) {{\n{body}\n}}\n"


UNNAMED = """declare i32 @g()
define i32 @f(i32, i32) {
 call i32 @g()
 br label %4
 sub i32 %0, %3
 ret i32 %5
}"""
TYPE = "%0 = type { i32 }\n%1 = type { i64 }\n"
SHARED = (
    TYPE + "define %0 @f(%0 %0, %0 %1) {\n %3 = alloca %1\n %4 = select i1 true, %0 %0, %0 %1\n ret %0 %4\n}"
)
ADDRESS = """@to = global ptr blockaddress(@g, %one)
define ptr @f() {
one:
  ret ptr blockaddress(@g, %two)
}
define void @g(ptr %p) {
  indirectbr ptr %p, [label %one, label %two]
one:
  ret void
two:
  unreachable
}"""
USES = function("%c = add i32 %a, %a\n%d = add i32 %b, %b\nret i32 %c\nuselistorder i32 %a, { 1, 0 }")
TYPED = """declare void ()* @pick()
define void @f(i32 addrspace(1)* %p) {
  call void ()* @pick()
  %2 = load i32, i32 addrspace(1)* %p
  call void %1()
  ret void
}"""
SWITCH = function(
    "switch i32 %a, label %x [\n i32 0, label %y\n i32 1, label %x\n]\nx: ret i32 0\ny: ret i32 1"
)
CONSTANT = function(
    "ret i32 ptrtoint (ptr getelementptr (i8, ptr @t, i32 1) to i32)", "@t = global [2 x i8] [i8 1, i8 2]"
)
BLOCKS = function("br label %x\nx:\nbr label %y\ny:\nret i32 0")
LLVMLITE = (
    'define i32 @"f"(i32 %".1", i32 %".2")\n{\n.4:\n  %".5" = sub i32 %".1", %".2"\n  ret i32 %".5"\n}\n'
)
TRAPS = {
    "unnamed": (
        UNNAMED,
        {
            "i32, i32) {": "i32 %a, i32 %b) {\ne:",
            " call": "%r = call",
            "%4": "%x\nx:",
            "%0, %3": "%a, %r",
            " sub": "%s = sub",
            "%5": "%s",
        },
        {"%0, %3": "%1, %3"},
    ),
    "a value beside a type": (
        SHARED,
        {"%0 %0": "%0 %a", "%0 %1": "%0 %b", "%3": "%c", "%4": "%d"},
        {"true, %0 %0": "true, %0 %1"},
    ),
    "a type beside a value": (SHARED, {"%3": "%c", "%4": "%d"}, {"alloca %1": "alloca %0"}),
    "blockaddress": (ADDRESS, {"%two": "%2", "two:": "2:"}, {"(@g, %two)": "(@g, %one)"}),
    "blockaddress in a global": (ADDRESS, {"@f() {\none:": "@f() {"}, {"(@g, %one)": "(@g, %two)"}),
    "uselistorder": (USES, {"%a": "%first"}, {"uselistorder i32 %a": "uselistorder i32 %b"}),
    "typed pointers": (
        TYPED,
        {"  call void ()*": "%q = call void () *", "%1": "%q", "%2": "%r"},
        {"(1)": "(3)"},
    ),
    "switch": (SWITCH, {"\n i32": " i32"}, {"0, label %y": "0, label %x"}),
    "constants over lines": (CONSTANT, {"(ptr get": "(\nptr\nget", "i8 1, ": "\ni8 1,\n"}, {"i8 2": "i8 3"}),
    "block order": (
        BLOCKS,
        {"%x": "%z", "x:": "z:"},
        {"x:\nbr label %y\ny:\nret i32 0": "y:\nret i32 0\nx:\nbr label %y"},
    ),
    "llvmlite": (LLVMLITE, {'"f"': "f", '".1"': "a", "\n{\n.4:": " {"}, {'%".1", %".2"': '%".2", %".1"'}),
    "a quoted number": (
        function('%"1" = add i32 1, 1\n%1 = add i32 2, 2\nret i32 %1'),
        {'%"1"': "%x"},
        {"i32 %1": 'i32 %"1"'},
    ),
    "several modules": (
        MODULE + edited({"i32 4}": "i32 5}"}),
        {"%next": "%sum", "!4": "!44"},
        {"i32 5}": "i32 4}"},
    ),
    "several modules' groups": (edited({"nounwind": "cold"}) + MODULE, {"kernel.cl": "x"}, {"cold": "hot"}),
    "modules with no header": (
        "define void @f() #0 { ret void }\nattributes #0 = { cold }\n" + SECOND + "attributes #0 = { hot }",
        {"ret void": "ret  void"},
        {"cold": "minsize"},
    ),
}


@pytest.mark.parametrize(("text", "cosmetic", "real"), TRAPS.values(), ids=TRAPS)
def test_traps(text, cosmetic, real):
    assert canonical(edited(cosmetic, text)) == canonical(text)
    assert canonical(edited(real, text)) != canonical(text)
    assert canonical(canonical(text)) == canonical(text)


NUMBERED = """define i32 @f(i32 %1, i32 %2) {
3:
  %4 = add i32 %1, %2
  %5 = add i32 %4, %2
  br label %6
6:
  %named = add i32 %5, %5
  ret i32 %named
}"""


@pytest.mark.parametrize(
    "edits",
    [{"%5": "%0"}, {"%4": "%9"}, {"%1": "%9"}, {"%6": "%0", "6:": "0:"}, {"3:": "", "%4": "%0"}],
    ids=["value", "earlier value", "argument", "block", "after an implicit block"],
)
def test_numbers_that_do_not_increase_count(edits):
    broken = edited(edits, NUMBERED)
    text = canonical(broken)
    assert text != canonical(NUMBERED)
    assert canonical(text) == text == canonical(broken.replace("%named", "%other"))
    assert BUILT_IN["llvm"].outline(broken).shapes != BUILT_IN["llvm"].outline(NUMBERED).shapes


def test_numbers_may_skip():
    assert canonical(edited({"%6": "%100", "6:": "100:", "%5": "%020"}, NUMBERED)) == canonical(NUMBERED)


@pytest.mark.parametrize("empty", ["", " \r\n", b"", b"\xef\xbb\xbf", []], ids=repr)
def test_an_empty_member_of_a_list_of_modules_is_refused(empty):
    with pytest.raises(BadArtifact, match="module 2 of 3 is empty"):
        BUILT_IN["llvm"].serialize([MODULE, empty, MODULE])


def test_the_order_and_bounds_of_modules_count():
    one, two = (f'source_filename = "m"\n{SECOND.replace("second", name)}' for name in "ab")
    assert len({canonical(text) for text in (one + two, two + one, one + two.partition("\n")[2])}) == 3


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (MODULE[: MODULE.index("done:")], "cut short"),
        (MODULE[: MODULE.index("%x#0")], "never ends"),
        ("BC\udcc0\udcde", "bitcode"),
        (MODULE.encode("utf-16-le").decode(), "UTF-16"),
        ("@g = global " + "[" * 300 + "]" * 300, "limit of 200"),
    ],
    ids=range(5),
)
def test_what_is_not_ir_is_refused(text, why):
    with pytest.raises(BadArtifact, match=why):
        canonical(text)


@pytest.mark.parametrize("number", ["1", "-7", "00", "0x3FF0", "1.5e+03", "0.0"])
@pytest.mark.parametrize(
    "line",
    [
        "%c = add i32 %a,",
        "x: %c = add i32 %a, 0 store i32 0, ptr null, align",
        "%c = add i32 %a, 0, !dbg !DIx",
    ],
)
def test_a_number_that_ends_a_line_reads_as_one_that_does_not(line, number):
    ending, within = (function(f"{line} {number}{space}ret i32 0") for space in "\n ")
    assert canonical(ending) == canonical(within)
