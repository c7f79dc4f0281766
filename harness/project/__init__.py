"""What users write: golden.toml, families, commands and scrub rules. It stays empty, for start-up time."""
