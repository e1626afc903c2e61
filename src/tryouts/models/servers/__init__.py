"""One file for each server's quirks. `server.py` lists them, and tells which one a server is."""
