"""How a Case is put to a Candidate. Each `Solver` subclass here is found by its name."""
