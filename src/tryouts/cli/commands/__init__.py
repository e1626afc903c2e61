"""One module for each command. `--help` imports them all, so each imports the engine only when it runs."""
