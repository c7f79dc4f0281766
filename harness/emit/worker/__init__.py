"""What runs in a flavor's own interpreter. It needs only the standard library."""
