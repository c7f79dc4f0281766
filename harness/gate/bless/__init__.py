"""Changing pins: what may be changed, a second look at it, and the write."""
