"""The Vega-Lite specs that the page and the PNG images share, and the images."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ..records import Json, digest
from ..util.escaping import for_terminal, percent
from ..util.install import build_once, cache_dir
from .documents import standings
from .records import Board, Site

_ALWAYS_DRAWN = ("suite:prose", "suite:coding")
_FONT = "Liberation Sans"  # vl-convert brings it along, so it is the same everywhere, and needs no search
_MOST_ROWS = 16  # an image is for a glance; the page and the summary have them all
_MOST_LINES = 8  # more than there are colours that everyone can tell apart


def read_specs() -> dict[str, Json]:
    return {path.stem: msgspec.json.decode(path.read_bytes()) for path in Path(__file__).parent.glob("specs/*.json")}


def vega_version() -> str:
    from importlib.metadata import version

    return digest(version("vl-convert-python"))


def vega_script() -> bytes:
    """It takes seconds to bundle, so that is done once on a machine."""
    folder = cache_dir("vega") / vega_version()
    with build_once(folder) as needed:
        if needed:
            import vl_convert

            (folder / "vega.js").write_bytes(vl_convert.javascript_bundle().encode())  # type: ignore[call-arg]
    return b"(() => {%s\n})();\n" % (folder / "vega.js").read_bytes()  # or its names would clash with the page's


def png(spec: Json) -> bytes:
    import vl_convert

    return vl_convert.vegalite_to_png(spec, scale=1.5, allowed_base_urls=[])


def warm_up() -> None:
    """The first image takes most of a second more than the others."""
    png({"mark": "point"})


def drawn(boards: list[Board]) -> list[Board]:
    """The one that the page opens on, and those of prose and coding."""
    return [each for each in boards if (each is boards[0] or each.id in _ALWAYS_DRAWN) and each.beats]


def images(site: Site) -> Iterator[tuple[str, Json]]:
    """Each one's name and spec. Only the Boards that are `drawn` need to have been tested."""
    names = {each.id: for_terminal(each.name) for each in site.candidates}
    for board in drawn(site.boards):
        yield from _of_board(site, board, names)
    yield from _speed(site, names)


def _of_board(site: Site, board: Board, names: dict[int, str]) -> Iterator[tuple[str, Json]]:
    ranked = [each for each in standings(site, board) if each.rank]
    rows = [
        {"name": names[each.profile.id], "tied": each.is_tied, "tps": each.profile.cost.decode_tps}
        | {"seconds": each.entry.seconds, "score": percent(score.mean), **msgspec.structs.asdict(score)}
        for each in ranked
        if (score := each.entry.score)
    ]
    title, order = for_terminal(board.where), [each.profile.id for each in ranked[:_MOST_ROWS]]
    top = f" (the first {_MOST_ROWS} of {len(rows)})" * (len(rows) > _MOST_ROWS)
    leaderboard = _spec(site, "leaderboard", f"Scores {title}, with 95% intervals{top}", rows[:_MOST_ROWS])
    if board is not site.boards[0]:
        yield board.name, leaderboard
    else:
        yield "leaderboard", leaderboard
        field, label = ("tps", "Tokens/s") if all(row["tps"] for row in rows) else ("seconds", "Seconds an attempt")
        if points := [row | {"x": row[field]} for row in rows if row[field]]:
            spec = _spec(site, "tradeoff", f"Score {title}, against speed", points, xTitle=label, more=field == "tps")
            yield "tradeoff", spec
        cells = [
            {"name": names[entry.candidate], "task": for_terminal(task.id), "mean": entry.score.mean}
            | {"order": order.index(entry.candidate), "score": percent(entry.score.mean).removesuffix("%")}
            for task in site.boards
            if task.kind == "task" and task.id in dict(board.shares)
            for entry in task.entries
            if entry.score and entry.candidate in order
        ]
        if len(board.shares) > 1:
            yield "heatmap", _spec(site, "heatmap", f"Scores by task{top}", cells)


def _speed(site: Site, names: dict[int, str]) -> Iterator[tuple[str, Json]]:
    single = [each for each in site.timings if each.streams == 1 and each.cache == "cold" and each.decode_tps]
    fastest = [*dict.fromkeys(each.candidate for each in sorted(single, key=lambda each: -(each.decode_tps or 0)))]
    lines = [
        {"name": names[each.candidate], "x": each.context, "y": each.decode_tps}
        for each in single
        if each.context and each.candidate in fastest[:_MOST_LINES]
    ]
    if lines:
        yield "speed", _spec(site, "speed", "Decoding speed against context", lines)


def _spec(site: Site, name: str, title: str, rows: list[Json], **given: object) -> Json:
    spec, theme = site.specs[name], site.specs["themes"]["dark"]
    values = theme["params"] | {each["name"]: each["value"] for each in spec.get("params", [])} | given
    return spec | {
        "title": title,
        "padding": 24,
        "data": {"name": "rows", "values": rows},
        "params": [{"name": name, "value": value} for name, value in values.items()],
        "config": site.specs["themes"]["config"] | theme["config"] | {"font": _FONT},
    }
