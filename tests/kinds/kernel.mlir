// A sum over a buffer, with locations.
#map = affine_map<(d0) -> (d0 + 1)>
#loc = loc("/src/sum.py":3:1)
#loc4 = loc("n"(#loc))
module {
  func.func @sum(%buffer: memref<?xf32> loc("buffer"(#loc)), %n: index {my.note = "a // b"} loc(#loc4)) -> (f32, f32) {
    %c0 = arith.constant 0 : index loc(#loc1)
    %c1 = arith.constant 1 : index loc(unknown)
    %zero = arith.constant 0.0 : f32 loc("/src/sum.py":4:2 to :9)
    %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %zero, %b = %zero) -> (f32, f32) {
      %next = affine.apply #map(%i) loc(#loc2)
      %x = memref.load %buffer[%next] : memref<?xf32> loc(#loc2)
      %y = arith.subf %a, %x : f32 loc(callsite(#loc at "/src/lib.py":9:1))
      scf.yield %y, %a : f32, f32 loc(#loc3)
    } loc(#loc1)
    %less = arith.cmpf olt, %0#0, %0#1 : f32 loc(#loc1)
    %1 = scf.if %less -> f32 {
      %x = arith.negf %0#0 : f32 loc(#loc1)
      scf.yield %x : f32 loc(#loc1)
    } else {
      %x = arith.divf %0#1, %zero : f32 loc(#loc1)
      scf.yield %x : f32 loc(#loc1)
    } loc(#loc1)
    cf.cond_br %less, ^bb1(%1 : f32), ^bb2 loc(#loc1)
  ^bb1(%z: f32 loc(fused[#loc, #loc4])):  // pred: ^bb0
    return %z, %1 : f32, f32 loc(#loc1)
  ^bb2:
    return %zero, %1 : f32, f32 loc(#loc1)
  } loc(#loc)
  func.func @first(%a: i32, %b: i32) -> i32 {
    %0 = "arith.subi"(%a, %b) : (i32, i32) -> i32
    return %0 : i32
  }
} loc(#loc)
#loc1 = loc("/src/sum.py":5:7)
#loc2 = loc("x"(#loc1))
#loc3 = loc(fused<"cse">[#loc1, #loc2])
