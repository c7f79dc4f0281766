"""Real LLVMs: finding them, compiling with them, and reading the machine code. Standard library only."""
