"""Serve a model over HTTP: to agents under test, for the cadre, and for Transformers."""
