"""One module for each command. `--help` imports them all, so they import the engine only once they run."""
