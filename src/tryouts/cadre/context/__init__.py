"""Context care: what a member is shown of a conversation, and the checks of what it replies."""
