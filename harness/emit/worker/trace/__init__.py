"""Records what a family reads, so that the cache knows when to emit it again."""
