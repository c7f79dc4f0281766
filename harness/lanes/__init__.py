"""An emulator of GPU kernels in LLVM IR, which says whether two versions compute the same.

`verdicts` and `launch` need only the standard library. Every other module imports NumPy.
"""
