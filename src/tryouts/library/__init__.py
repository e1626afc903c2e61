"""The built-in tasks, one folder each. They import only public names, so a copy of a folder works anywhere."""
