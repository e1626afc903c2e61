"""Make a task of rows that a program holds, by saving them as a table in the store.

From there on they are a file like any other, so they can be regraded, judged, bundled and sent to a cluster.
"""

import hashlib
import io
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ..checks.python_function import registered
from ..errors import UsageError
from ..records import Json, digest
from ..util.text import PathLike, with_parameters
from .rows.columns import ROLES, Columns, find_columns
from .tables.frames import Cases, Tasks, frame_table
from .tables.table import Table

FOLDER = "tables"  # in the store
_GRADING = ("expected", "reference", "rubric", "check")


@contextmanager
def as_files(tasks: Tasks, store: Path | None, expected: str | None) -> Iterator[list[str]]:
    """Yield the name of each task. Rows are saved in the store, or without one, for the length of the block."""
    with ExitStack() as stack:
        folder = (store or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve() / FOLDER
        given = _listed(tasks)
        if len(named := [one.name for one in given if isinstance(one, Cases) and one.name]) > len({*named}):
            raise UsageError("Two tables of cases have one name. Give each its own.")
        try:
            yield [_save(one, folder, expected, stack) if isinstance(one, Cases) else os.fspath(one) for one in given]
        except UsageError as error:
            raise UsageError(_in_python_terms(str(error), folder)) from None


def _listed(tasks: Tasks) -> list[PathLike | Cases]:
    """Return each task as a name or as `Cases`. A list of rows is one task."""
    given: Any = tasks if isinstance(tasks, list | tuple) else [tasks]
    if isinstance(tasks, list | tuple) and any(is_row := [isinstance(one, Mapping) for one in given]):
        if not all(is_row):
            raise UsageError(f"Row {is_row.index(False) + 1} is not a dict. To join tasks, use tryouts.Cases(rows).")
        given = [tasks]
    return [one if isinstance(one, Cases | str | os.PathLike) else Cases(one) for one in given]


def _save(cases: Cases, folder: Path, expected: str | None, stack: ExitStack) -> str:
    """Write the rows as JSON Lines, and return the task's name with its parameters."""
    if cases.name is not None and not re.fullmatch(r"\w[\w .+-]{0,99}", cases.name):
        raise UsageError(f"{cases.name!r:.80} cannot name a task. Use letters, digits and hyphens.")
    table = frame_table(cases.name or "the cases", cases.rows)
    if not table.rows:
        raise UsageError("There are no cases. Give at least one row with a prompt.")
    roles = {role: heading for role, heading in cases.columns.items() if role in ROLES}
    columns = find_columns(table, roles | ({"expected": expected} if expected else {}), bool(cases.check))
    _put_in_checks(table, columns, cases.check, stack)
    _put_in_images(table, columns, folder)
    lines = [_encode(table, number, row) for number, row in table.rows]
    path = folder / f"{cases.name or _name_by_questions(table, columns)}.jsonl"
    _write(path, b"\n".join([*lines, b""]))
    return with_parameters(str(path), cases.columns)


def _put_in_checks(table: Table, columns: Columns, default: object, stack: ExitStack) -> None:
    """Give each row its check, with a function replaced by what refers to it."""
    [heading, *_], cells = columns.get("check", ["check"]), dict[int, Json]()
    for _, row in table.rows:
        has_own = row.get(heading) or any(map(row.get, columns.get("rubric", ())))
        if callable(check := row.get(heading) if has_own else default):
            check = cells.get(id(check)) or cells.setdefault(id(check), stack.enter_context(registered(check)))
        if check:
            row[heading] = check


def _put_in_images(table: Table, columns: Columns, folder: Path) -> None:
    """Replace each image by a whole path, since those of a table start at its file. One in memory gets a file."""

    def as_path(image: Any) -> Any:
        if isinstance(image, list):
            return [*map(as_path, image)]
        if isinstance(image, dict):  # as `datasets` holds one
            image = image.get("bytes") or image.get("path")
        if hasattr(image, "getbands"):  # of Pillow
            image.convert("RGBA" if image.has_transparency_data else "RGB").save(png := io.BytesIO(), "PNG")
            image = png.getvalue()
        if isinstance(image, bytes):
            _write(path := folder / "images" / hashlib.sha256(image).hexdigest()[:32], image)
            return str(path)
        is_file = isinstance(image, os.PathLike) or (isinstance(image, str) and os.path.isfile(image))  # noqa: PTH113 (it never raises)
        return str(Path(image).absolute()) if is_file else image

    for heading in columns.get("image", ()):
        for _, row in table.rows:
            row |= {heading: as_path(row[heading])} if heading in row else {}


def _encode(table: Table, number: int, row: Json) -> bytes:
    """Return a row as JSON. The first lists every column, to keep their order and those that are empty."""
    try:
        return msgspec.json.encode(dict.fromkeys(table.headings) | row if number == table.rows[0][0] else row)
    except (TypeError, ValueError, RecursionError) as error:
        raise table.error(number, f"a cell cannot be saved ({error}); make it text, or drop its column") from None


def _name_by_questions(table: Table, columns: Columns) -> str:
    """Return a name that stays when rows are sorted, or their answers or checks are corrected."""
    grading = {"check", *(heading for role in _GRADING for heading in columns.get(role, ()))}
    questions = sorted(digest({key: row[key] for key in row.keys() - grading}) for _, row in table.rows)
    return f"cases-{digest(columns.get('expected'), questions)[:8]}"


def _write(path: Path, content: bytes) -> None:
    """Replace a file at once, since another run may be reading it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (unfinished := path.with_name(f".{path.name}.{os.getpid()}")).write_bytes(content)
        unfinished.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another store.") from None


def _in_python_terms(message: str, folder: Path) -> str:
    """Reword an error in a saved table for the user, who has never seen its file."""

    def as_call(found: re.Match[str]) -> str:
        given = dict(pair.split("=") for pair in found[1].split(","))
        arguments = [f"check={given.pop('check')!r}"] if "check" in given else []
        return f"tryouts.Cases(rows, {', '.join([*arguments, *[f'columns={given}'] * bool(given)])})"

    file = rf"{re.escape(f'{folder}{os.sep}')}[^/\\]+?\.jsonl"
    message = re.sub(rf"{file}:(\w+=[\w+-]*(?:,\w+=[\w+-]*)*)", as_call, message)
    message = re.sub(file, "the table", re.sub(rf"{file}, line", "the table, row", message))
    return message.replace("the table", "The table", message.startswith("the table"))
