"""Checks that run a repository's tests, verifier or build on the changes of an attempt."""
