"""AMDGPU: reading its assembly, and the invariants that ship for it."""
