"""The edits of many cases give causes. Nothing here does I/O."""
