"""The page's own files, joined into one script and one style sheet."""

from functools import cache
from pathlib import Path

from ..records import digest

_PAGE = Path(__file__).with_name("page")


@cache
def page_files() -> dict[str, bytes]:
    """Return each file by its name in a site. The page names their version, so that no cache serves older ones."""
    scripts = sorted(_PAGE.glob("scripts/*.js"), key=lambda path: (path.name == "app.js", path.name))
    styles = (_PAGE / f"styles/{name}.css" for name in ("base", "frame", "answer", "charts", "reading"))
    files = {
        "page/app.js": b"\n".join([b'"use strict";', *map(Path.read_bytes, scripts)]),
        "page/style.css": b"\n".join(map(Path.read_bytes, styles)),
        "page/icon.svg": (_PAGE / "icon.svg").read_bytes(),
    }
    version = digest(*files.values()).encode()
    return files | {"index.html": (_PAGE / "index.html").read_bytes().replace(b"VERSION", version)}
