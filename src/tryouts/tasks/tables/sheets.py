"""A program that reads a spreadsheet from standard input, and prints each visible sheet's rows of text as JSON.

It is a separate process with a memory cap, since a small file can unpack to gigabytes, and calamine then aborts.
"""

import datetime
import io
import json
import sys
from contextlib import suppress
from xml.etree import ElementTree
from zipfile import ZipFile

MAX_MEMORY_BYTES = 1 << 30
UNREADABLE = 2  # the exit code when the file is refused, with the reason on standard output
ERROR_PREFIX = "\ufdd0"  # a noncharacter, put before the description of a cell that has no value
_NOT_CALCULATED = "a formula that was never calculated. Write its value instead, or calculate and save the workbook"


def _cell_text(cell: object) -> str:
    """Return a cell's value as a spreadsheet shows it."""
    if isinstance(cell, str):
        return cell.replace("_x000D_", "").replace("\r\n", "\n")
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return f"{cell:.17g}" if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.time | datetime.datetime):
        return str(cell).removesuffix(" 00:00:00").removesuffix(":00")
    if error := getattr(cell, "value", None):
        return f"{ERROR_PREFIX}the error {error}. Correct its formula"
    return str(cell)


def _mark_uncalculated_formulas(data: bytes) -> bytes:
    """Replace each formula by an error text if a script wrote the workbook, and so saved its values as empty or 0."""
    with suppress(Exception):  # another format, or damage that calamine will report
        source = ZipFile(io.BytesIO(data))
        settings = ElementTree.fromstring(source.read("xl/workbook.xml")).find("{*}calcPr")
        if settings is not None and settings.get("fullCalcOnLoad") in ("1", "true"):
            with ZipFile(marked := io.BytesIO(), "w") as target:
                for name in source.namelist():
                    part = source.read(name)
                    if name.startswith("xl/worksheets/") and b"</f>" in part:
                        for cell in (sheet := ElementTree.fromstring(part)).findall(".//{*}c[{*}f]"):
                            cell[:], cell.attrib["t"] = [], "str"
                            ElementTree.SubElement(cell, "v").text = ERROR_PREFIX + _NOT_CALCULATED
                        part = ElementTree.tostring(sheet)
                    target.writestr(name, part)
            return marked.getvalue()
    return data


def main() -> None:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # not every system has this cap
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_mark_uncalculated_formulas(sys.stdin.buffer.read())))
        for name in (about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            sheets[name] = [[_cell_text(cell) for cell in row] if row.count("") < len(row) else [] for row in rows]
    except CalamineError as error:
        print(ascii(str(error))[1:-1])
        sys.exit(UNREADABLE)
    print(json.dumps(sheets))


if __name__ == "__main__":
    main()
