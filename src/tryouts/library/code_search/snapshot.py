"""SillyTavern's sources. They are under the AGPL, so they are downloaded and never shipped."""

import hashlib
import os
import re
from pathlib import Path

from tryouts import Unavailable, UsageError
from tryouts.kit.sources import cached_folder, fetch_bytes, notify, read_tar

VERSION = "1.19.0"
DIGEST = "22e2ff65f94d3ae36a29f31b26dc9b373f3d75cdf444c1974ffa764ec2b9d1a4"  # of the kept files

# Its own code, without vendored libraries, media, translations or what users add.
_KEPT = re.compile(
    r"(?!public/(lib|scripts/extensions/third-party)/|.*(/node_modules/|\.min\.js$))"
    r"((src|public)(/[\w-][\w.-]*)+\.(js|html)|server\.js|default/config\.yaml|LICENSE)"
)
_REMEDY = f"Give `tryouts tasks prepare code-search --source` the file that `npm pack sillytavern@{VERSION}` makes."


def snapshot(source: Path | None = None) -> Path:
    """Return the cached folder of verified sources, made from the local copy `source` or else from npm."""
    local = _read_local_copy(source) if source else None  # it is verified even if the cache is filled

    def write_tree(folder: Path) -> None:
        for name, content in (local or _download()).items():
            (path := folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    return cached_folder("sources", f"sillytavern-{DIGEST[:12]}", write_tree) / "tree"


def _read_local_copy(source: Path) -> dict[str, bytes]:
    try:
        if not source.is_dir():
            return _verify_digest(read_tar(source, _KEPT.fullmatch))
        paths = [path for pattern in ("*", "default/*", "src/**/*", "public/**/*") for path in source.glob(pattern)]
        names = [path.relative_to(source).as_posix() for path in paths]
        return _verify_digest({name: (source / name).read_bytes() for name in names if _KEPT.fullmatch(name)})
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot take SillyTavern from {source}: {error}. {_REMEDY}") from None


def _download() -> dict[str, bytes]:
    registry = os.environ.get("NPM_CONFIG_REGISTRY") or os.environ.get("npm_config_registry")  # noqa: SIM112
    url = f"{(registry or 'https://registry.npmjs.org').rstrip('/')}/sillytavern/-/sillytavern-{VERSION}.tgz"
    notify(f"Downloading SillyTavern {VERSION} from npm (38 MB, once) ...")
    try:
        return _verify_digest(read_tar(fetch_bytes(url), _KEPT.fullmatch))
    except (Unavailable, ValueError) as error:
        raise Unavailable(f"Could not get SillyTavern: {str(error).rstrip('.')}. {_REMEDY}") from None


def _verify_digest(files: dict[str, bytes]) -> dict[str, bytes]:
    files = {name: content.replace(b"\r\n", b"\n") for name, content in sorted(files.items())}  # Git on Windows
    listing = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    if hashlib.sha256(listing.encode()).hexdigest() != DIGEST:
        raise ValueError(f"its files are not those of version {VERSION}")
    return files
