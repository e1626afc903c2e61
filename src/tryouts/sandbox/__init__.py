"""Run untrusted code. The only place that does."""
