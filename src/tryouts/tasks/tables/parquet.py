"""Read the rows of a Parquet file."""

import datetime
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ...records import Json
from ...util.text import MAX_FILE_BYTES


def parquet_rows(path: Path, *, names_classes: bool = True) -> Iterator[Json]:
    """Yield each row, by default with its classes by name and not by number. Raises ValueError for a bad file."""
    from arro3.io import read_parquet

    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        if file.read() != b"PAR1":
            raise ValueError(f"{path.name} is not a Parquet file")
    try:
        batches, size = read_parquet(path), 0
        classes = _class_names(batches.schema.metadata_str) if names_classes else {}
        for batch in batches:
            if (size := size + batch.nbytes) > 4 * MAX_FILE_BYTES:
                raise ValueError(f"it unpacks to more than {4 * MAX_FILE_BYTES >> 30} GB")
            columns: Json = {name: [*map(as_cell, batch.column(name).to_pylist())] for name in batch.column_names}
            for name, names in classes.items():
                columns[name] = [names.get(number) for number in columns[name]]
            yield from (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # the reader's panics are no Exception
        raise ValueError(str(error)) from None


def as_cell(value: object) -> object:
    """Undo what a data frame does to a date, and to an empty cell."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    return None if isinstance(value, float) and math.isnan(value) else value


def _class_names(metadata: dict[str, str]) -> dict[str, dict[Any, str]]:
    """Return the names of the classes in each column, which the `datasets` library saves beside their numbers."""
    with suppress(KeyError, TypeError, AttributeError, ValueError):
        features = msgspec.json.decode(metadata["huggingface"])["info"]["features"]
        labels = {name: kind for name, kind in features.items() if isinstance(kind, dict) and "names" in kind}
        return {name: dict(enumerate(kind["names"])) for name, kind in labels.items() if kind["_type"] == "ClassLabel"}
    return {}
