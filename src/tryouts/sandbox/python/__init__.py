"""Run Python tests in one sandbox against a solution in another. Only plain values pass between the two."""
