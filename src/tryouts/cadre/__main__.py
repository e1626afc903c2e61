"""Serve the cadre whose config the parent process has put in the environment."""

import os
import signal
import sys
import threading

import msgspec

from ..errors import TryoutsError
from .config import CONFIG_VARIABLE, CadreConfig
from .processes import exit_when_unused
from .serving import serve

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config = msgspec.json.decode(os.environ.pop(CONFIG_VARIABLE), type=CadreConfig)
    if not config.private:  # a run stops the cadre that it started
        threading.Thread(target=exit_when_unused, args=(config.port,), daemon=True).start()
    try:
        serve(config)
    except TryoutsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
