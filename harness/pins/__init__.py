"""The goldens folder: a pin file for each family, and a record for each blessing."""
