"""Write the bundle and the store that every later version must still read. Run it only for a new format."""

import shutil
import tempfile
from pathlib import Path

from scripted import Scripted, prompt_of

import tryouts

FOLDER = Path(__file__).parent / "fixtures" / "exchange"

if __name__ == "__main__":
    server = Scripted(lambda request: "Paris" if "France" in prompt_of(request) else "I do not know.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as store:
        tryouts.run([f"early={server.url}"], "capitals", store=store)
        tryouts.bundle(FOLDER / "bundle.zip", store)
        shutil.copy(Path(store, "results.sqlite"), FOLDER)
    server.stop()
