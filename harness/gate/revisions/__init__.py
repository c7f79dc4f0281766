"""Emitting at other revisions, and what that tells: a diff, inherited drift, and blame."""
