"""Extract answers and grade them. `kinds.py` lists the checks that a task can name."""
