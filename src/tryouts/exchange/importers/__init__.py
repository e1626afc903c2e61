"""Readers of other tools' results, one module for each tool."""
