"""Read a table, from a file of any format or from memory, into rows of cells. `rows/` makes cases of them."""
