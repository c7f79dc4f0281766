"""Real incidents, replayed as source edits on a copy of the bundled suite."""
