"""The compiler under test: a small AMDGPU kernel builder on llvmlite. It knows nothing of pins."""
