"""What the harness knows about each vendor's machine code."""
