"""Plan what is missing, run it, and grade it."""
