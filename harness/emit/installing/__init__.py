"""Building the environment that a flavor's `requirements` describe, with uv."""
