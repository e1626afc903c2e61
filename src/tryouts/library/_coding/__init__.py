"""What the coding Tasks share."""
