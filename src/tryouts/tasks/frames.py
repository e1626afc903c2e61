"""Read the rows of a table that a program holds: dicts, a pandas or Polars frame, or a `datasets` data set.

None of those libraries is imported. Each is known by what its objects can do.
"""

import datetime
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..errors import UsageError
from ..records import Json
from .parquet import as_cell
from .table import Table, table_of

_KINDS = "Give a list of dicts, a pandas or Polars frame, or a data set."


def is_frame(value: object) -> bool:
    """Return whether a value is one table, though iterating over it may yield no rows."""
    return isinstance(value, Mapping) or any(
        hasattr(value, name) for name in ("collect_schema", "itertuples", "features")
    )


def frame_table(name: str, frame: Any) -> Table:
    return table_of(name, enumerate((_as_row(name, row) for row in _rows(name, frame)), 1), "row")


def _rows(name: str, frame: Any) -> Iterable[Any]:
    if hasattr(frame, "collect_schema"):  # Polars
        return frame.lazy().collect().iter_rows(named=True)  # type: ignore[no-any-return]
    if hasattr(frame, "itertuples"):  # pandas
        if frame.columns.has_duplicates:
            raise UsageError(f"Two columns of {name} have one name. Rename or remove one.")
        has_ids = all(frame.index.names) and not {*frame.index.names} & {*frame.columns}
        return (frame.reset_index() if has_ids else frame).to_dict("records")  # type: ignore[no-any-return]
    if hasattr(frame, "features"):
        return _data_set_rows(frame)
    if isinstance(frame, Mapping):
        if any(hasattr(split, "features") for split in frame.values()):
            raise UsageError(
                f"That data set has the splits {', '.join(frame)}. Choose one, as in data[{min(frame)!r}]."
            )
        if not all(map(_is_list, frame.values())) or len({len(column) for column in frame.values()}) > 1:
            raise UsageError(f"A dict of {name} must hold columns of one length. Put a single row in a list.")
        return (dict(zip(frame, row, strict=True)) for row in zip(*frame.values(), strict=True))
    if not isinstance(frame, Iterable) or isinstance(frame, str | bytes):
        raise UsageError(f"{frame!r:.80} is no table. {_KINDS}")
    return frame


def _is_list(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _data_set_rows(data: Any) -> Iterator[Json]:
    """Yield a data set's rows with its classes by name, as its Parquet files are read."""
    features = (data.features or {}).items()
    classes = {name: dict(enumerate(kind.names)) for name, kind in features if hasattr(kind, "int2str")}
    for batch in data.with_format(None).iter(1000):
        batch |= {name: [*map(names.get, batch[name])] for name, names in classes.items()}
        yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))


def _as_row(name: str, row: object) -> Json:
    if not isinstance(row, Mapping):
        raise UsageError(f"A row of {name} is {row!r:.80}, and not a dict. {_KINDS}")
    return {str(key): cell if type(cell) is str else _plain(cell) for key, cell in row.items()}


def _plain(cell: Any) -> Any:
    """Return a cell without the types of NumPy and pandas."""
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(cell, "tolist"):
        return _plain(cell.tolist())
    if isinstance(cell, list | tuple):
        return [*map(_plain, cell)]
    if isinstance(cell, Mapping):
        return {key: _plain(item) for key, item in cell.items()}
    return cell.isoformat() if isinstance(cell := as_cell(cell), datetime.datetime) else cell
