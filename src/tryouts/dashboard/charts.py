"""Draw the PNG images from the Vega-Lite files in `specs`."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

from ..records import Json
from ..util.escaping import for_terminal, percent
from .boards import featured_suites
from .records import Board, Site

_SPECS = Path(__file__).with_name("specs")
_FONT = "Liberation Sans"  # vl-convert brings it along, so it is the same everywhere, and needs no search
_MAX_ROWS = 16  # an image is for a glance; the page and the summary have them all
_MAX_LINES = 8  # there are no more colours that everyone can tell apart


@cache
def _read_spec(name: str) -> Json:
    return msgspec.json.decode((_SPECS / f"{name}.json").read_bytes(), type=Json)


def render_png(spec: Json) -> bytes:
    import vl_convert

    return vl_convert.vegalite_to_png(spec, scale=1.5, allowed_base_urls=[])


def image_specs(site: Site) -> Iterator[tuple[str, Json]]:
    """Yield the name and the Vega-Lite spec of each image."""
    featured = {f"suite:{name}" for name in featured_suites()["images"]}
    for board in site.boards:
        if board.leaderboard.ranked and (board is site.boards[0] or board.id in featured):
            yield from _board_specs(site, board)
    yield from _speed_specs(site)


def _board_specs(site: Site, board: Board) -> Iterator[tuple[str, Json]]:
    """Yield a board's leaderboard, and for the first board also its trade-off and its heatmap."""
    points = {
        row.profile.id: {"name": for_terminal(row.profile.name), "short": for_terminal(row.profile.short)}
        | {"id": row.profile.id, "close": row.profile.id in board.leaderboard.close, "score": percent(score.mean)}
        | {"tps": row.profile.cost.decode_tps, "seconds": row.seconds, **msgspec.structs.asdict(score)}
        for row in site.rows(board)
        if row.placing.rank and (score := row.placing.score)
    }
    rows, order, where = list(points.values()), list(points)[:_MAX_ROWS], for_terminal(board.where)
    top = f" (the first {_MAX_ROWS} of {len(rows)})" if len(rows) > _MAX_ROWS else ""
    key = board.lead.closeness and f"Blue: shown to be {board.lead.closeness}"
    leaderboard = _spec("leaderboard", [f"{board.measure} {where}, with 95% intervals{top}", key], rows[:_MAX_ROWS])
    if board is not site.boards[0]:
        yield board.name, leaderboard
        return
    yield "leaderboard", leaderboard
    field, label = ("tps", "Tokens/s") if all(row["tps"] for row in rows) else ("seconds", "Seconds an attempt")
    tradeoff = board.tradeoffs["speed" if field == "tps" else "time"]
    alike = (row for row in rows if row[field] and row["id"] not in tradeoff.unlike)
    if timed := [row | {"x": row[field], "front": row["id"] in tradeoff.front} for row in alike]:
        left_out = f"Left out: {len(rows) - len(timed)} that were not timed alike" if len(timed) < len(rows) else ""
        title = [f"{board.measure} {where}, against speed", key, "Diamonds: nothing better is as fast", left_out]
        yield "tradeoff", _spec("tradeoff", title, timed, xTitle=label, measure=board.measure)
    if len(board.shares) > 1:
        squares = [
            {"name": points[placing.candidate]["name"], "task": for_terminal(task.id), "mean": placing.score.mean}
            | {"order": order.index(placing.candidate), "score": percent(placing.score.mean).removesuffix("%")}
            for task in site.boards
            if task.kind == "task" and task.id in dict(board.shares)
            for placing in task.leaderboard.placings
            if placing.score and placing.candidate in order
        ]
        yield "heatmap", _spec("heatmap", [f"Scores by task{top}"], squares)


def _speed_specs(site: Site) -> Iterator[tuple[str, Json]]:
    """Yield the chart of decoding speed against context, if one stream was timed with a cold cache."""
    single = [timing for timing in site.timings if timing.streams == 1 and timing.cache == "cold" and not timing.task]
    by_speed = sorted(single, key=lambda timing: -(timing.decode_tps or 0))
    fastest = list(dict.fromkeys(timing.candidate for timing in by_speed))[:_MAX_LINES]
    lines = [
        {"name": for_terminal(site.candidates[timing.candidate].name), "x": timing.context, "y": timing.decode_tps}
        for timing in single
        if timing.context and timing.decode_tps and timing.candidate in fastest
    ]
    if lines:
        yield "speed", _spec("speed", ["Decoding speed against context"], lines)


def _spec(name: str, title: list[str], rows: list[Json], **given: object) -> Json:
    """Fill the named spec with its title and subtitles, data, parameters and the theme."""
    spec, theme = _read_spec(name), _read_spec("theme")
    values = theme["colours"] | {param["name"]: param["value"] for param in spec.get("params", [])} | given
    return spec | {
        "title": {"text": title[0], "subtitle": ". ".join(filter(None, title[1:]))},
        "padding": 24,
        "data": {"name": "rows", "values": rows},
        "params": [{"name": name, "value": value} for name, value in values.items()],
        "config": theme["config"] | {"font": _FONT},
    }
