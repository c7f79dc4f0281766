"""Emitting and compiling on a Dask cluster. docs/scaling.md describes it."""
