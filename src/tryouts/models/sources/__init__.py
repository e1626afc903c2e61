"""The built-in kinds of candidate, one file for each. `candidates.py` tells the kind from a candidate's name."""
