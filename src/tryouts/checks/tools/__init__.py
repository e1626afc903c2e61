"""Grade tool calls."""
