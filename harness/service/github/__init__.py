"""GitHub: statuses and comments go out to it, and a fork's run is checked against it."""
