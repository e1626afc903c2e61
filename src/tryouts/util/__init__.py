"""Plumbing that every package may use: text, paths, Git, processes, and installing programs."""
