"""Serve the Lineup that another process of ours has put in the environment."""

import os
import signal
import sys

import msgspec

from ..errors import TryoutsError
from ..records.lineup import LINEUP_VARIABLE, Lineup
from .serving import serve

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        serve(msgspec.json.decode(os.environ.pop(LINEUP_VARIABLE), type=Lineup))
    except TryoutsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
