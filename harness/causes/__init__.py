"""Two texts give edits, and the edits of many cases give causes. Nothing here does I/O."""
