"""Splitting a run over machines, and joining their reports. docs/scaling.md describes it."""
