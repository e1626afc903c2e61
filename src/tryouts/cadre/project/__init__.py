"""The user's project: its files, and the symbols that they define."""
