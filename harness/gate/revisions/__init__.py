"""Questions that are answered by emitting at other revisions: diffs, inherited drift and blame."""
