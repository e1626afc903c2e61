"""SillyTavern's sources, which are under the AGPL and so are fetched, never shipped."""

import hashlib
import os
import re
from pathlib import Path

from ...errors import Unavailable, UsageError
from ...progress import notify
from ...util.downloads import fetch_bytes
from ...util.install import build_once, cache_dir
from ...util.text import read_bytes
from .._archives import unpacked

VERSION = "1.19.0"
DIGEST = "22e2ff65f94d3ae36a29f31b26dc9b373f3d75cdf444c1974ffa764ec2b9d1a4"  # of the kept files

# Its own code, without vendored libraries, media, translations or what users add.
_KEPT = re.compile(
    r"(?!public/(lib|scripts/extensions/third-party)/|.*(/node_modules/|\.min\.js$))"
    r"((src|public)(/[\w-][\w.-]*)+\.(js|html)|server\.js|default/config\.yaml|LICENSE)"
)
_REMEDY = f"Give `tryouts tasks prepare code-search --source` the file that `npm pack sillytavern@{VERSION}` makes."


def snapshot(source: Path | None = None) -> Path:
    """The folder of checked sources. It is made once, from the local copy `source`, or else from npm."""
    files = _local(source) if source else None  # a copy that the user names is checked even if it is not needed
    folder = cache_dir("sources") / f"sillytavern-{DIGEST[:12]}"
    with build_once(folder) as needed:
        for name, content in (files or _downloaded()).items() if needed else ():
            (path := folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return folder / "tree"


def _local(source: Path) -> dict[str, bytes]:
    try:
        if not source.is_dir():
            return _checked(unpacked(read_bytes(source), _KEPT.fullmatch))
        paths = [path for pattern in ("*", "default/*", "src/**/*", "public/**/*") for path in source.glob(pattern)]
        names = [path.relative_to(source).as_posix() for path in paths]
        return _checked({name: (source / name).read_bytes() for name in names if _KEPT.fullmatch(name)})
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot take SillyTavern from {source}: {error}. {_REMEDY}") from None


def _downloaded() -> dict[str, bytes]:
    registry = os.environ.get("NPM_CONFIG_REGISTRY") or os.environ.get("npm_config_registry")  # noqa: SIM112
    url = f"{(registry or 'https://registry.npmjs.org').rstrip('/')}/sillytavern/-/sillytavern-{VERSION}.tgz"
    notify(f"Downloading SillyTavern {VERSION} from npm (38 MB, once) ...")
    try:
        return _checked(unpacked(fetch_bytes(url), _KEPT.fullmatch))
    except (Unavailable, ValueError) as error:
        raise Unavailable(f"Could not get SillyTavern: {str(error).rstrip('.')}. {_REMEDY}") from None


def _checked(files: dict[str, bytes]) -> dict[str, bytes]:
    files = {name: content.replace(b"\r\n", b"\n") for name, content in sorted(files.items())}  # git, on Windows
    listing = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    if hashlib.sha256(listing.encode()).hexdigest() != DIGEST:
        raise ValueError(f"its files are not those of version {VERSION}")
    return files
