"""The SQLite database of results: its schema, its migrations and every query."""
