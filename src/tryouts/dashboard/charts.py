"""The Vega-Lite specs that the page and the PNG images share, and the images."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ..records import Json, digest
from ..util.escaping import for_terminal, percent
from ..util.install import build_once, cache_dir
from .boards import featured_suites
from .records import Board, Site

_SPECS = Path(__file__).with_name("specs")
_FONT = "Liberation Sans"  # vl-convert brings it along, so it is the same everywhere, and needs no search
_MAX_ROWS = 16  # an image is for a glance; the page and the summary have them all
_MAX_LINES = 8  # there are no more colours that everyone can tell apart


def read_specs() -> dict[str, Json]:
    return {path.stem: msgspec.json.decode(path.read_bytes()) for path in sorted(_SPECS.glob("*.json"))}


def vega_version() -> str:
    from importlib.metadata import version

    return digest(version("vl-convert-python"))


def vega_script() -> bytes:
    """Return Vega as one script for the page. Bundling it takes seconds, so the result is cached on this machine."""
    folder = cache_dir("vega") / vega_version()
    with build_once(folder) as needed:
        if needed:
            import vl_convert

            (folder / "vega.js").write_bytes(vl_convert.javascript_bundle().encode())  # type: ignore[call-arg]
    return b"(() => {%s\n})();\n" % (folder / "vega.js").read_bytes()  # in a scope of its own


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
        row.profile.id: {"name": for_terminal(row.profile.name), "tied": rank[0] == 1, "score": percent(score.mean)}
        | {"tps": row.profile.cost.decode_tps, "seconds": row.seconds, **msgspec.structs.asdict(score)}
        for row in site.rows(board)
        if (rank := row.placing.rank) and (score := row.placing.score)
    }
    rows, order, where = list(points.values()), list(points)[:_MAX_ROWS], for_terminal(board.where)
    top = f" (the first {_MAX_ROWS} of {len(rows)})" if len(rows) > _MAX_ROWS else ""
    leaderboard = _spec(site, "leaderboard", f"{board.measure} {where}, with 95% intervals{top}", rows[:_MAX_ROWS])
    if board is not site.boards[0]:
        yield board.name, leaderboard
        return
    yield "leaderboard", leaderboard
    field, label = ("tps", "Tokens/s") if all(row["tps"] for row in rows) else ("seconds", "Seconds an attempt")
    if timed := [row | {"x": row[field]} for row in rows if row[field]]:
        title = f"{board.measure} {where}, against speed"
        yield (
            "tradeoff",
            _spec(site, "tradeoff", title, timed, xTitle=label, measure=board.measure, more=field == "tps"),
        )
    if len(board.shares) > 1:
        squares = [
            {"name": points[placing.candidate]["name"], "task": for_terminal(task.id), "mean": placing.score.mean}
            | {"order": order.index(placing.candidate), "score": percent(placing.score.mean).removesuffix("%")}
            for task in site.boards
            if task.kind == "task" and task.id in dict(board.shares)
            for placing in task.leaderboard.placings
            if placing.score and placing.candidate in order
        ]
        yield "heatmap", _spec(site, "heatmap", f"Scores by task{top}", squares)


def _speed_specs(site: Site) -> Iterator[tuple[str, Json]]:
    """Yield the chart of decoding speed against context, if one stream was timed with a cold cache."""
    single = [timing for timing in site.timings if timing.streams == 1 and timing.cache == "cold" and timing.decode_tps]
    by_speed = sorted(single, key=lambda timing: -(timing.decode_tps or 0))
    fastest = list(dict.fromkeys(timing.candidate for timing in by_speed))[:_MAX_LINES]
    lines = [
        {"name": for_terminal(site.candidates[timing.candidate].name), "x": timing.context, "y": timing.decode_tps}
        for timing in single
        if timing.context and timing.candidate in fastest
    ]
    if lines:
        yield "speed", _spec(site, "speed", "Decoding speed against context", lines)


def _spec(site: Site, name: str, title: str, rows: list[Json], **given: object) -> Json:
    """Fill the named spec with its title, data, parameters and the dark theme."""
    spec, theme = site.specs[name], site.specs["themes"]["dark"]
    values = theme | {param["name"]: param["value"] for param in spec.get("params", [])} | given
    return spec | {
        "title": title,
        "padding": 24,
        "data": {"name": "rows", "values": rows},
        "params": [{"name": name, "value": value} for name, value in values.items()],
        "config": site.specs["themes"]["config"] | {"font": _FONT},
    }
