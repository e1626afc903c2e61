"""Extract answers and grade them. Each public `Check` subclass in this package is a kind that tasks can name."""
