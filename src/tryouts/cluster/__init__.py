"""One job over many machines, on Dask distributed. Nothing here is imported unless a cluster is asked for."""

from importlib.util import find_spec

from ..errors import UsageError
from ..util.install import pip_install_command

if not (find_spec("distributed") and find_spec("cryptography")):
    raise UsageError(
        f"A cluster needs the extra `cluster`. Install it: {pip_install_command('distributed', 'cryptography')}"
    )
