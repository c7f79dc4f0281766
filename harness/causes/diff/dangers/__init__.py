"""Changes to IR that often break GPU kernels, said in words.

Each rule compares the two sides of one function and not its edits, so it also holds for a kernel that
was rewritten. A danger says what changed. Whether the kernel is now wrong is for the evidence to say.
"""
