"""SQLite, its migrations, and what is read and written there."""
