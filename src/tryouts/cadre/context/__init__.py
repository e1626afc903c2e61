"""Context management: keep a conversation inside a model's window, and check its answers."""
