"""`tryouts setup`: choose the user's cadre, and add it to Pi."""
