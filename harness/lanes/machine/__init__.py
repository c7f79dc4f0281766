"""Runs a lowered program on many lanes at once, and watches for hazards."""
