"""How results are shown in the terminal. The functions that commands use are listed in `__init__.pyi`."""

import lazy_loader

# A view imports Rich and the engine, so it is loaded on first use, which keeps --help instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
