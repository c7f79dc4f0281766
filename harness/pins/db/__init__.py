"""The database: blessed hashes, their provenance and their text. Import it only where it is used."""
