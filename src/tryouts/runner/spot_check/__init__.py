"""Find out whether a running server is still the model whose results are stored."""
