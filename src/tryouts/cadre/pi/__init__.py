"""The cadre in the Pi coding agent: starting Pi, its extension, and the path guard."""
