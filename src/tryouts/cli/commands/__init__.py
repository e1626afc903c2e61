"""The commands, grouped by their use. `--help` imports them all, so they import the engine only once they run."""
