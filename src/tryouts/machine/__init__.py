"""This machine: its hardware, its memory, and what fits in it."""
