"""From a verdict, or two folders, to causes and their evidence."""
