"""Find the answer in a reply."""
