"""The built-in Tasks, one folder each, in the same format as a user's."""
