"""Read the rows of a table that a program holds: dicts, a pandas or Polars frame, or a `datasets` data set.

None of those libraries is imported. Each is known by a method, and its protocol's docstring names it in errors.
"""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

import msgspec

from ...errors import UsageError
from ...records import Json
from ...util.text import PathLike
from .parquet import as_cell
from .table import Table, table_of


@runtime_checkable
class PandasFrame(Protocol):
    """a frame"""

    def itertuples(self) -> Any: ...


@runtime_checkable
class PolarsFrame(Protocol):
    """a frame"""

    def collect_schema(self) -> Any: ...


@runtime_checkable
class HubDataSet(Protocol):
    """a data set"""

    def with_format(self) -> Any: ...


Frame = PandasFrame | PolarsFrame | HubDataSet
Rows = Frame | Mapping[str, Any] | Iterable[Mapping[str, Any]]  # a mapping holds the columns


class Cases(msgspec.Struct, frozen=True):
    """Cases from a list of dicts, a pandas or Polars frame, or a data set, with a name, a check or columns' roles.

    `check` is for the rows that have none: a kind, a dict with its options, or a function of the reply.
    """

    rows: Rows
    name: str | None = None
    check: str | Json | Callable[..., Any] | None = None
    columns: Mapping[str, str] = {}  # the heading of each role, such as {"prompt": "text"}


Tasks = PathLike | Cases | Frame | Mapping[str, Any] | Iterable[Mapping[str, Any] | PathLike | Cases | Frame]


def frame_table(name: str, frame: Rows) -> Table:
    return table_of(name, enumerate(map(_as_row, _rows(name, frame)), 1), "row")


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
    return frame  # type: ignore[no-any-return]


def _is_list(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _data_set_rows(data: Any) -> Iterator[Json]:
    """Yield a data set's rows with its classes by name, as its Parquet files are read."""
    features = (data.features or {}).items()
    classes = {name: dict(enumerate(kind.names)) for name, kind in features if hasattr(kind, "int2str")}
    for batch in data.with_format(None).iter(1000):
        batch |= {name: [*map(names.get, batch[name])] for name, names in classes.items()}
        yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))


def _as_row(row: Mapping[Any, Any]) -> Json:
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
