"""Running emitters. What a worker imports from here needs only the standard library."""
