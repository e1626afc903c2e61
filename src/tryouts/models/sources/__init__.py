"""One file for each way to name a candidate. `candidates.py` says which names are of which kind."""
