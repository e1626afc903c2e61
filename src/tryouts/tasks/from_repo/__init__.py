"""Make a task from a Git repository: from its history, by injected defects, and for code search."""
