"""One file for each server's quirks. Each `Server` subclass here is recognised by itself."""
