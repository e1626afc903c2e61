"""`tune`: search for the fastest flags of llama-server, and confirm them."""
