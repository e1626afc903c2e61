"""The `Model` protocol and what implements it: how servers are found, installed, started, identified and called."""
