"""AMD's intrinsics, against what the ISA manuals say of each lane."""

import ml_dtypes
import numpy as np
import pytest

from harness.lanes.errors import NotModelled
from harness.lanes.launch import Launch
from harness.lanes.running import run, violations

L = np.arange(64)
X = (L * 3 + 100).astype("i4")


def call(name, *operands, result="i32"):
    typed = [each if " " in str(each) else f"i32 {each}" for each in operands]
    return f"%y = call {result} @llvm.amdgcn.{name}({', '.join(typed)})"


def dpp(control, rows=15, bound="false"):
    return call("update.dpp.i32", -1, "%x", control, rows, 15, f"i1 {bound}")


LANES = {
    "quad_perm": (dpp(0x1B), X[L ^ 3]),
    "row_shr keeps the old value": (dpp(0x112), np.where(L % 16 < 2, -1, X[L - 2])),
    "row_shl with bound_ctrl": (dpp(0x101, bound="true"), np.where(L % 16 == 15, 0, X[(L + 1) % 64])),
    "row_ror": (dpp(0x121), X[L // 16 * 16 + (L - 1) % 16]),
    "row_bcast15 in some rows": (dpp(0x142, rows=10), np.where(L // 16 % 2, X[L // 16 * 16 - 1], -1)),
    "swizzle": (call("ds.swizzle", "%x", 0x101F), X[L ^ 4]),
    "bpermute": ("%a = mul i32 %id, 20\n" + call("ds.bpermute", "%a", "%x"), X[L * 5 % 64]),
    "permute": ("%a = mul i32 %id, 20\n" + call("ds.permute", "%a", "%x"), X[np.argsort(L * 5 % 64)]),
    "readlane": (call("readlane.i32", "%x", 9), X[9]),
    "writelane": (call("writelane.i32", 5, 9, "%x"), np.where(L == 9, 5, X)),
    "permlanex16": (call("permlanex16.i32", 0, "%x", 0x76543210, -0x01234568, "i1 0", "i1 0"), X[L ^ 16]),
    "mbcnt": (call("mbcnt.lo", -1, 0).replace("%y", "%l") + "\n" + call("mbcnt.hi", -1, "%l"), L),
    "wave.reduce": (call("wave.reduce.add.i32", "%x", 0), X.sum()),
    "a ballot counts only active lanes": (
        "%c = icmp ugt i32 %id, 59\nbr i1 %c, label %a, label %b\na:\n"
        "%v = call i64 @llvm.amdgcn.ballot.i64(i1 true)\n%h = lshr i64 %v, 56\n%t = trunc i64 %h to i32\n"
        "br label %b\nb:\n%y = phi i32 [%t, %a], [0, %entry]",
        (L > 59) * 0xF0,
    ),
    "lanes meet again after a loop": (
        "br label %a\na:\n%i = phi i32 [0, %entry], [%j, %a]\n%j = add i32 %i, 1\n"
        "%c = icmp ult i32 %i, %id\nbr i1 %c, label %a, label %b\nb:\n"
        + call("wave.reduce.add.i32", "%j", 0),
        (L + 1).sum(),
    ),
    "ubfe": (call("ubfe.i32", "%x", 2, 3), X >> 2 & 7),
    "sbfe": (call("sbfe.i32", "%x", 2, 3), ((X >> 2 & 7) ^ 4) - 4),
    "perm": (call("perm", 0x11223344, "%x", 0x0C0D0700), X & 255 | 0x00FF1100),
    "sdot4": (call("sdot4", "%x", 0x0203, 1, "i1 0"), X.astype("i1").astype("i4") * 3 + (X >> 8) * 2 + 1),
    "the size of a block": (
        "%p = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()\n"
        "%q = getelementptr i8, ptr addrspace(4) %p, i32 4\n%y = load i32, ptr addrspace(4) %q",
        64 | 1 << 16,
    ),
    "past a descriptor's size is zero": (
        "%d = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1("
        "ptr addrspace(1) %in, i16 0, i64 40, i32 0)\n"
        "%o = mul i32 %id, 4\n"
        "%v = call <2 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v2i32("
        "ptr addrspace(8) %d, i32 %o, i32 0, i32 0)\n"
        "%y = extractelement <2 x i32> %v, i32 0",
        np.where(L < 10, X, 0),
    ),
    "a load straight into LDS": (
        "%o = xor i32 %id, 1\n"
        "call void @llvm.amdgcn.global.load.lds(in[%o], ptr addrspace(3) @lds, i32 4, i32 0, i32 0)\n"
        "%y = load i32, lds[%id]",
        X[L ^ 1],
    ),
    "OpenCL's unsigned maximum": (
        "%m = sub i32 0, %id\n%y = call i32 @_Z3maxjj(i32 %m, i32 7)",
        np.where(L, -L, 7),
    ),
    "a NaN with a payload": ("%y = bitcast float +nan(0x3F) to i32", 0x7FC0003F),
    "a signalling NaN": ("%y = bitcast float +snan(0x1) to i32", 0x7F800001),
    "FP16_OVFL saturates": (
        "call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)\n%h = fptrunc float 1.0e6 to half\n"
        "%y = fptosi half %h to i32",
        65504,
    ),
    "FP16_OVFL saturates fp8": (
        "call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)\n"
        + call("cvt.pk.fp8.f32", "float 1.0e6", "float -1.0e6", 0, "i1 0"),
        0xFF7F,
    ),
    "ocml": (
        "%f = sitofp i32 %x to float\n%r = call float @__ocml_log2_f32(float %f)\n"
        "%y = fptosi float %r to i32",
        np.log2(X).astype("i4"),
    ),
}


@pytest.mark.parametrize(("code", "expected"), LANES.values(), ids=LANES)
def test_what_each_lane_gets(kernel, code, expected):
    text = kernel(f"%x = load i32, in[%id]\n{code}\nstore i32 %y, out[%id]", block=64)
    assert violations(text, "gfx942", Launch(arguments=[X, np.zeros(64, "i4")], expect={1: expected})) == []


@pytest.mark.parametrize(("arch", "dtype"), [("gfx942", "float8_e4m3fnuz"), ("gfx950", "float8_e4m3fn")])
def test_the_arch_decides_what_fp8_is(kernel, arch, dtype):
    code = (
        "%x = load i32, in[%id]\n"
        + call("cvt.f32.fp8", "%x", 0, result="float")
        + "\nstore float %y, out[%id]"
    )
    expected = X.astype("u1").view(getattr(ml_dtypes, dtype)).astype("f4")
    launch = Launch(arguments=[X, np.zeros(64, "f4")], expect={1: expected}, tolerance=0)
    assert violations(kernel(code, block=64), arch, launch) == []


@pytest.mark.parametrize(
    ("arch", "name", "size", "depth", "count", "row"),
    [
        ("gfx942", "mfma.f32.16x16x16f16", 16, 16, 4, lambda group, i: 4 * group + i),
        ("gfx950", "mfma.f32.32x32x16.f16", 32, 16, 8, lambda group, i: 8 * (i // 4) + 4 * group + i % 4),
        ("gfx1151", "wmma.f32.16x16x16.f16.v8f32.v16f16", 16, 16, 16, lambda group, i: 2 * i + group),
        ("gfx1201", "wmma.f32.16x16x16.f16.v8f32.v8f16", 16, 16, 8, lambda group, i: 8 * group + i),
    ],
)
def test_matrix_products(kernel, arch, name, size, depth, count, row):
    wave = 64 if "mfma" in name else 32
    a, b = np.random.default_rng(0).integers(-4, 5, (2, size, depth)).astype("f2")
    group, line = np.divmod(np.arange(wave)[:, None], size)
    along, results = (group * count + np.arange(count)) % depth, size * size // wave
    halves, floats = f"<{count} x half>", f"<{results} x float>"
    rest = ", i32 0, i32 0, i32 0" if "mfma" in name else ""
    body = f"""%p = getelementptr [2 x {halves}], ptr addrspace(1) %in, i32 %id
        %q = getelementptr {halves}, ptr addrspace(1) %p, i32 1
        %a = load {halves}, ptr addrspace(1) %p
        %b = load {halves}, ptr addrspace(1) %q
        %d = call {floats} @llvm.amdgcn.{name}({halves} %a, {halves} %b, {floats} splat (float 1.0){rest})
        %r = getelementptr {floats}, ptr addrspace(1) %out, i32 %id
        store {floats} %d, ptr addrspace(1) %r"""
    operands = np.concatenate([a[line, along], b[line, along]], axis=1)
    ran = run(kernel(body, block=wave), arch, Launch(arguments=[operands, np.zeros((wave, results), "f4")]))
    assert (ran.arguments[1] == (a @ b.T + 1)[row(group, np.arange(results)), line]).all()


def test_gfx1250_masks_a_store_to_lds_by_its_address(kernel):
    body = """store i32 1, lds[%id]
        %own = getelementptr i32, ptr addrspace(3) @lds, i32 %id
        %odd = trunc i32 %id to i1
        %nowhere = inttoptr i32 2147483647 to ptr addrspace(3)
        %p = select i1 %odd, ptr addrspace(3) %own, ptr addrspace(3) %nowhere
        store i32 2, ptr addrspace(3) %p, align 4
        %y = load i32, lds[%id]
        store i32 %y, out[%id]"""
    launch = Launch(arguments=[0, np.zeros(64, "i4")], expect={1: 1 + L % 2})
    assert violations(kernel(body, block=64), "gfx1250", launch) == []
    assert "out of bounds" in violations(kernel(body, block=64), "gfx1201", launch)[0]


def test_blocks_of_a_product_share_one_left_factor(kernel):
    """Triton multiplies 4 rows by 64 columns in this way."""
    product = call(
        "mfma.f32.4x4x1f32",
        "float %x",
        "float %x",
        "<4 x float> zeroinitializer",
        4,
        5,
        0,
        result="<4 x float>",
    )
    body = f"%x = load float, in[%id]\n{product}\n%i = mul i32 %id, 4\nstore <4 x float> %y, out[%i]"
    x = X.astype("f4")
    launch = Launch(1, 64, [x, np.zeros(256, "f4")], {1: np.outer(x, x[20:24])})
    assert violations(kernel(body, 64), "gfx90a", launch) == []


def test_a_structured_buffer_counts_records(kernel):
    def loaded(offset):
        wide = "ptr addrspace(8)"
        made = call("make.buffer.rsrc.p8.p1", "ptr addrspace(1) %in", "i16 8", "i64 20", 0, result=wide)
        load = call("struct.ptr.buffer.load.i32", f"{wide} %d", "%id", offset, 0, 0)
        text = kernel(f"{made.replace('%y', '%d')}\n{load}\nstore i32 %y, out[%id]", 64)
        return run(text, "gfx942", Launch(1, 64, [X, np.ones_like(X)])).arguments[1].tolist()

    assert loaded(4) == [*X[1:40:2], *[0] * 44]
    with pytest.raises(NotModelled, match="past the end of a structured buffer's record"):
        loaded(8)
