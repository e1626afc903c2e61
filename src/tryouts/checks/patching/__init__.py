"""Read the changes that a reply describes, and apply them to files."""
