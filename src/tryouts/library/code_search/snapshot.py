"""SillyTavern's sources, which are under the AGPL and so are fetched, never shipped."""

import hashlib
import os
import re
import sys
import tarfile
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import IO

from ...errors import Unavailable, UsageError
from ...install import building, cache_dir

VERSION = "1.19.0"
DIGEST = "22e2ff65f94d3ae36a29f31b26dc9b373f3d75cdf444c1974ffa764ec2b9d1a4"  # of the kept files
_MOST_BYTES = 256 << 20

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
    with building(folder) as needed:
        for name, content in (files or _downloaded()).items() if needed else ():
            (path := folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return folder / "tree"


def _local(source: Path) -> dict[str, bytes]:
    try:
        if not source.is_dir():
            with source.open("rb") as archive:
                return _checked(_unpacked(archive))
        paths = [path for pattern in ("*", "default/*", "src/**/*", "public/**/*") for path in source.glob(pattern)]
        names = [path.relative_to(source).as_posix() for path in paths]
        return _checked({name: (source / name).read_bytes() for name in names if _KEPT.fullmatch(name)})
    except (OSError, tarfile.TarError, ValueError) as error:
        raise UsageError(f"Cannot take SillyTavern from {source}: {error}. {_REMEDY}") from None


def _downloaded() -> dict[str, bytes]:
    registry = os.environ.get("NPM_CONFIG_REGISTRY") or os.environ.get("npm_config_registry")  # noqa: SIM112
    url = f"{(registry or 'https://registry.npmjs.org').rstrip('/')}/sillytavern/-/sillytavern-{VERSION}.tgz"
    print(f"Downloading SillyTavern {VERSION} from npm (38 MB, once) ...", file=sys.stderr)
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return _checked(_unpacked(response))
    except (OSError, HTTPException, tarfile.TarError, ValueError) as error:
        raise Unavailable(f"Could not download SillyTavern: {error}. {_REMEDY}") from None


def _unpacked(archive: IO[bytes]) -> dict[str, bytes]:
    files, total = {}, 0
    with tarfile.open(fileobj=archive, mode="r|*") as tar:
        for member in tar:
            if (total := total + tarfile.BLOCKSIZE + member.size) > _MOST_BYTES:
                raise ValueError(f"it unpacks to more than {_MOST_BYTES >> 20} MB")
            name = member.name.partition("/")[2]
            if _KEPT.fullmatch(name) and member.isfile() and (file := tar.extractfile(member)):
                files[name] = file.read()
    return files


def _checked(files: dict[str, bytes]) -> dict[str, bytes]:
    files = {name: content.replace(b"\r\n", b"\n") for name, content in sorted(files.items())}  # git, on Windows
    listing = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    if hashlib.sha256(listing.encode()).hexdigest() != DIGEST:
        raise ValueError(f"its files are not those of version {VERSION}")
    return files
