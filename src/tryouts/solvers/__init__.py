"""How a case is put to a candidate. Each `Solver` subclass here is found by its name."""
