"""Reports. Each is a function of an explanation, so that they cannot disagree."""
