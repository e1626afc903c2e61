"""Readers of other tools' results, one file a tool."""
