"""Compile, lint and test TypeScript in the sandbox, and say from the evidence why it failed."""
