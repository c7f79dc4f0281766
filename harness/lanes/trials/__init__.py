"""Launches that nobody declared: their blocks, grids, scalars and data."""
