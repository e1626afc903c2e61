"""Results as they are shown in the terminal."""
