"""The built-in tasks, one folder each, in the same format as a user's."""
