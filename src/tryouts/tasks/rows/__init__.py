"""Make cases of rows: `columns.py` gives each column a role, `cells.py` reads it, and `cases.py` builds the case."""
