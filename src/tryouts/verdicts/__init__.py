"""Say whether a difference is real, and which Candidate wins."""
