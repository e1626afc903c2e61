"""What the prose tasks share: dice, people and houses, the shape of a case, and its check."""
