"""What the coding tasks share."""
