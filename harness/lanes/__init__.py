"""An emulator of GPU kernels in LLVM IR, which says whether two versions compute the same.

`verdicts`, `launch`, `packing` and `questions` load with the standard library alone. The rest import NumPy.
"""
