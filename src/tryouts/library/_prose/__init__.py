"""What the prose Tasks share: dice, people and houses, the shape of a Case, and its Check."""
