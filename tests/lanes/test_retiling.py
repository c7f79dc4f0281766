"""Sides that share the work out differently, and so need grids of their own."""

from harness.lanes.judging import judge

TRITON = "ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n, ptr addrspace(1) %s, ptr addrspace(1) %t"
# One axis numbers the square tiles of an n × n matrix. Past the last row of tiles, it divides by zero.
TILES = """%up = add i32 %n, {last}
    %across = udiv i32 %up, {side}
    %top = udiv i32 %group, %across
    %rest = sub i32 %across, %top
    %one = sdiv i32 %rest, %rest
    %left = urem i32 %group, %across
    %down = udiv i32 %id, {side}
    %along = urem i32 %id, {side}
    %r = mul i32 %top, {side}
    %c = mul i32 %left, {side}
    %row = add i32 %r, %down
    %column = add i32 %c, %along
    %far = call i32 @llvm.umax.i32(i32 %row, i32 %column)
    %end = sub i32 %n, {lost}
    %inside = icmp ult i32 %far, %end
    br i1 %inside, label %a, label %b
    a:
    %start = mul i32 %row, %n
    %i = add i32 %start, %column
    store i32 %one, out[%i]
    br label %b
    b:"""


def test_tiles_in_two_dimensions_on_a_grid_of_one(kernel):
    def tiled(side, lost=0):
        return kernel(TILES.format(side=side, last=side - 1, lost=lost), side * side, parameters=TRITON)

    found = judge(tiled(20), tiled(16), "gfx942")
    assert (found.verdict, "grid must change" in found.detail) == ("same", True), found.detail
    found = judge(tiled(20), tiled(16, lost=1), "gfx942")
    assert (found.verdict, found.witness.element) == ("differs", 143), found.detail


def test_a_fault_that_only_a_large_size_shows_is_not_taken_for_another_tile(kernel):
    body = """%b = mul i32 %group, 1024
        %low = add i32 %b, %id
        %i = add i32 %low, {}
        %c = icmp ult i32 %i, %n
        br i1 %c, label %a, label %d
        a:
        store i32 1, out[%i]
        br label %d
        d:
        store i32 1, in[%id]"""
    old, new = (kernel(body.format(offset), parameters=TRITON) for offset in (768, 896))
    found = judge(old, new, "gfx942")
    assert found.verdict == "differs", found.detail


def test_tinygrads_name_gives_the_grid(kernel):
    def named(groups, block, divisor="%x"):
        body = f"%b = mul i32 %group, {block}\n%i = add i32 %b, %id\n%x = load i32, in[%i]\n"
        body += f"%g = icmp eq i32 %i, 300\n%y = sdiv i32 999, {divisor}\nstore i32 %y, out[%i]"
        body = body.replace("%y =", "%w = select i1 %g, i32 1, i32 %x\n%y =")
        return kernel(body, block, parameters="ptr addrspace(1) %in, ptr addrspace(1) %out").replace(
            "@k(", f"@E_{groups}_{block}("
        )

    assert judge(named(12, 32), named(3, 128), "gfx942").verdict == "same"
    assert judge(named(12, 32), named(3, 128, "%w"), "gfx942").witness.element == 300
    assert judge(named(12, 32), named(12, 32, "%w"), "gfx942").witness.element == 300


def test_a_block_of_one_still_has_a_whole_wave(kernel):
    moved = "%x = call i32 @llvm.amdgcn.ds.bpermute(i32 {}, i32 %n)\nstore i32 %x, out[%id]"
    own, eighth = (kernel(moved.format(4 * lane), 1) for lane in (0, 8))
    assert judge(own, eighth, "gfx942").verdict == "differs"
