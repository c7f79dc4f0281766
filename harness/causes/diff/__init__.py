"""Two texts give a list of edits. Nothing here does I/O."""
