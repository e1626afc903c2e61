"""Results for a notebook: in the terminal's words as HTML, and as flat rows for a data frame."""

import importlib
from collections.abc import Iterable
from typing import Any

import msgspec

from ...analysis.compare import Ranking, Standing
from ...analysis.summary import Summary
from ...errors import UsageError
from ...records import Json, Row
from ...runner.race.pick import PickResult
from ...runner.run import RunResult
from ...util.text import as_text, without_middle
from ...util.units import counted
from .markup import collecting, html_line, html_table
from .pick import show_pick
from .run import show_run
from .verdicts import show_ranking

_ROWS_SHOWN, _CHARACTERS_SHOWN = 30, 300


def as_html(result: RunResult | PickResult | Ranking) -> str:
    with collecting() as parts:
        if isinstance(result, RunResult):
            show_run(result)
        elif isinstance(result, PickResult):
            show_pick(result)
        else:
            show_ranking(result)
    return _block(parts)


def _block(parts: Iterable[str]) -> str:
    """Join HTML into one element, in which no notebook takes text between dollar signs for a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Table(list[Json]):
    """Results as a list of flat dicts, which a notebook shows as a table."""

    def to_pandas(self) -> Any:
        return _library("pandas").DataFrame(self)

    def to_polars(self) -> Any:
        return _library("polars").DataFrame(self, infer_schema_length=None)

    def _repr_html_(self) -> str:
        shown = self[:_ROWS_SHOWN]
        headings = list(dict.fromkeys(key for row in shown for key, cell in row.items() if cell not in (None, "")))
        cells = [[_cell_text(row.get(heading)) for heading in headings] for row in shown]
        rest = f", of which {len(shown)} are shown" if len(shown) < len(self) else ""
        return _block([html_table(headings, cells), html_line(counted(len(self), "row") + rest)])


def table(results: RunResult | PickResult | Ranking | Iterable[Summary | Row | Json]) -> Table:
    """Make a `Table` of what `run`, `pick`, `compare`, `rank`, `summaries`, `rows` or `score` returns."""
    if isinstance(results, Ranking):
        return Table(map(_flat, results.standings))
    return Table(map(_flat, results.summaries if isinstance(results, RunResult | PickResult) else results))


def _flat(record: msgspec.Struct | Json) -> Json:
    """Return a record's fields as plain values. A list or a dict becomes JSON, so that a column has one type."""
    fields = record if isinstance(record, dict) else msgspec.structs.asdict(record)
    if isinstance(record, Summary):
        score = {name: record.score and getattr(record.score, name) for name in ("mean", "low", "high")}
        first = {"candidate": record.candidate, "task": record.task, "score": score.pop("mean"), **score}
        fields = first | {"attempts": record.attempts} | fields | first
    elif isinstance(record, Row):
        fields = dict.fromkeys(("candidate", "task", "case", "prompt", "reply", "expected", "score", "reason")) | fields
    elif isinstance(record, Standing):
        ranks = {"best_rank": record.rank[0], "worst_rank": record.rank[1]}
        fields = {"candidate": record.name, "score": record.mean, **ranks, "cases": record.cases}
        fields |= {
            "unscored": record.unscored,
            "decode_tps": record.cost.decode_tps,
            "peak_bytes": record.cost.peak_bytes,
        }
    return {
        key: cell if isinstance(cell, str | int | float) else as_text(cell) if cell else None
        for key, cell in fields.items()
    }


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.4g}"
    return "" if cell is None else without_middle(str(cell), _CHARACTERS_SHOWN)


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UsageError(f"That needs {name}. Install it with: pip install {name}") from None
