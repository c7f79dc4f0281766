"""Reads canonical LLVM IR into types, instructions and functions."""
