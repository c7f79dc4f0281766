"""Compares the two sides of a change: which instructions changed, and what each side wrote."""
