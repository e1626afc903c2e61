"""Helpers for the authors of tasks. The built-in tasks use these modules and the names in `tryouts`, and nothing else.

The public names of a module are those in its `__all__`.
"""
