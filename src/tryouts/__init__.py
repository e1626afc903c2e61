"""Find out which local model is best for your work. The public names are listed in `__init__.pyi`."""

import lazy_loader

# Importing on first use keeps the command line's start instant.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """Import a public name, and have it check its arguments."""
    if name not in __all__:
        return _load(name)  # which raises
    from .util.arguments import with_checks

    public = globals()[name] = with_checks(_load(name))
    return public
