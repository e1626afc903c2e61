"""Carry the images of results' cases, each once."""

from collections.abc import Callable
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from ..util import images
from ..util.text import MAX_FILE_BYTES
from .bundle_schema import BundleResults, BundleTask


def with_stored_images(results: BundleResults, store: Path, read: Callable[[Path, str], bytes | None]) -> BundleResults:
    """Add the images that the cases name. A case whose text was withheld names none."""
    found, size = {}, 0
    for name in sorted({url for task in results.tasks for entry in task.cases for url in entry.case.images}):
        if content := read(store, name):
            found[name] = content
            if (size := size + len(content)) > MAX_FILE_BYTES:
                raise ValueError(f"the images take over {MAX_FILE_BYTES >> 20} MB")
    return replace(results, images=found or UNSET)


def with_true_names(results: BundleResults) -> BundleResults:
    """Name each image by its hash, whatever its sender called it. Raise ValueError if one is not an image."""
    if not (given := results.images):
        return results
    try:
        names = {name: images.name_of(content) for name, content in given.items()}
    except ValueError:
        raise ValueError("one of its images is no image") from None

    def renamed(task: BundleTask) -> BundleTask:
        cases = [replace(entry, case=entry.case.with_images(lambda url: names.get(url, url))) for entry in task.cases]
        return replace(task, cases=cases)

    return replace(results, tasks=[*map(renamed, results.tasks)], images={names[name]: given[name] for name in given})
