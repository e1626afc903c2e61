"""One job over many machines, on Dask distributed. Nothing here is imported unless a cluster is asked for."""

from importlib.util import find_spec

from ..errors import UsageError

if not (find_spec("distributed") and find_spec("cryptography")):
    raise UsageError("A cluster needs the extra `cluster`. In the folder of tryouts, run: pip install '.[cluster]'")
