"""The images of a store's cases. Each is one file, named by its hash, which the cases' records refer to."""

from contextlib import suppress
from pathlib import Path

from ..records import Case
from ..util import images
from .database import Database, folder_of, write_whole


def keep_images(db: Database, case: Case) -> None:
    """Write the images of a case that the store lacks. This waits for an attempt, since most cases may get none."""
    if not (store := folder_of(db)):
        return
    for url in case.images:
        if images.is_name(name := images.for_storing(url)) and not (store / name).exists():
            with suppress(ValueError):  # the case is an imported one, or the file has changed
                write_image(store, name, images.content_of(url))


def write_image(store: Path, name: str, content: bytes) -> None:
    write_whole(store / name, content)


def stored_images(store: Path) -> list[str]:
    names = (f"{images.FOLDER}/{path.name}" for path in (store / images.FOLDER).glob("*"))
    return sorted(filter(images.is_name, names))


def read_image(store: Path, name: str) -> bytes | None:
    """Return a stored image, or None if it is missing or is not what its name says. The store may be a stranger's."""
    with suppress(ValueError):
        if images.is_name(name) and images.name_of(content := images.read_file(store / name)) == name:
            return content
    return None


def read_shared_image(store: Path, name: str) -> bytes | None:
    """Return a stored image as it may be shared, or None if it cannot be read."""
    with suppress(ValueError):
        return (content := read_image(store, name)) and images.for_sharing(content)
    return None


def with_image_paths(case: Case, store: Path) -> Case:
    """Return a stored case with the path of each image in place of its name."""
    return case.with_images(lambda url: str(store / url) if images.is_name(url) else url)
