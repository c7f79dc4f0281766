"""Reusing digests while all that a family used is unchanged. docs/cache.md has the rules."""
