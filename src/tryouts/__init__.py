"""Find out which local model is best for your work. The public names are listed in `__init__.pyi`."""

import lazy_loader

# Importing on first use keeps the command line's start instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
