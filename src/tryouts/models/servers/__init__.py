"""What each runtime does differently, one file for each. `server.py` lists them, and detects which one a server is."""
