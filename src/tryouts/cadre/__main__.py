"""Serve the Lineup that another process of ours has put in the environment."""

import os
import signal
import sys
import threading

import msgspec

from ..errors import TryoutsError
from .cadre_config import CONFIG_VARIABLE, CadreConfig
from .processes import end_when_unused
from .serving import serve

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    lineup = msgspec.json.decode(os.environ.pop(CONFIG_VARIABLE), type=CadreConfig)
    if not lineup.private:  # a run ends its own
        threading.Thread(target=end_when_unused, args=(lineup.port,), daemon=True).start()
    try:
        serve(lineup)
    except TryoutsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
