"""Emitting, compiling and emulating on a Dask cluster. docs/scaling.md describes it."""
