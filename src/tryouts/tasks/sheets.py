"""A program that turns the spreadsheet on its input into JSON: each visible sheet's rows of text, by name.

It runs apart, with a cap on memory, since a small file can unpack to gigabytes and the reader then ends its process.
"""

import datetime
import io
import json
import re
import sys
import zipfile
from contextlib import suppress

MAX_MEMORY_BYTES = 1 << 30
UNREADABLE = 2  # the exit code where the reader says why
NO_VALUE = "\ufdd0"  # a noncharacter, which stands before what is wrong with a cell
_FORMULA = re.compile(rb'<c (r="\w+")[^<>]*+><f\b(?:[^<]++|<(?!/?c\b))*+</c>')
_NOT_CALCULATED = "a formula that was never calculated. Write its value instead, or calculate and save the workbook"


def _as_shown(cell: object) -> str:
    if isinstance(cell, str):
        return cell.replace("_x000D_", "").replace("\r\n", "\n")
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return f"{cell:.17g}" if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.time | datetime.datetime):
        return str(cell).removesuffix(" 00:00:00").removesuffix(":00")
    if error := getattr(cell, "value", None):
        return f"{NO_VALUE}the error {error}. Correct its formula"
    return str(cell)


def _with_stale_formulas_marked(book: io.BytesIO) -> io.BytesIO:
    """A script saves each formula's value as empty or 0, and asks the next program to calculate them all."""
    with suppress(Exception):  # another format, or damage that the reader will name
        source = zipfile.ZipFile(book)
        if re.search(rb'fullCalcOnLoad="(1|true)"', source.read("xl/workbook.xml")):
            cell = rf'<c \1 t="str"><v>{NO_VALUE}{_NOT_CALCULATED}</v></c>'.encode()
            with zipfile.ZipFile(marked := io.BytesIO(), "w") as target:
                for name in source.namelist():
                    target.writestr(name, _FORMULA.sub(cell, source.read(name)))
            book = marked
    book.seek(0)
    return book


def main() -> None:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # not every system has this cap
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(_with_stale_formulas_marked(io.BytesIO(sys.stdin.buffer.read())))
        for name in (each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            sheets[name] = [[_as_shown(cell) for cell in row] if row.count("") < len(row) else [] for row in rows]
    except CalamineError as error:
        print(ascii(str(error))[1:-1])
        sys.exit(UNREADABLE)
    print(json.dumps(sheets))


if __name__ == "__main__":
    main()
