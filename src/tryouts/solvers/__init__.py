"""How a case is put to a candidate. A task names its solver, and `solver.py` lists the names."""
