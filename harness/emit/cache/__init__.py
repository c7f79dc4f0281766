"""Reusing digests while all that a family used is unchanged. docs/performance.md has the rules."""
