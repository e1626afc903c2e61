"""The coding agents that `--agent` knows by name: a TOML file for each, and the code that reads them."""
