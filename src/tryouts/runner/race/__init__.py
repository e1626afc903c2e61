"""`pick`: race candidates against each other, against a bar, or down a ladder of quants."""
