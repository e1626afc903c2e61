"""Use the cadre from the Pi coding agent: the launcher, the extension and the path guard."""
