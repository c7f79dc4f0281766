"""From a verdict, or two folders, to causes: fetches the texts and diffs them on every core."""
