"""The results of the last failed checks, kept for `golden show` and `golden serve`."""
