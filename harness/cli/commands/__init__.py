"""The subcommands of `golden`. Each module lists its own in `COMMANDS`, and imports little until one runs."""
