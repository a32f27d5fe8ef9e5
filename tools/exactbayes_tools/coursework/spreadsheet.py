"""Tables of text as CSV and Excel files that a spreadsheet will not misread."""

import csv
import io
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import openpyxl
from openpyxl.cell import Cell
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from exactbayes_tools.coursework import CourseError

Row = dict[str, str]
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", re.ASCII)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"\s*[-=+@]")


def as_number(text: str) -> float | None:
    """Read a number, with a point or a comma for its decimals."""
    return float(text.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(text) else None


def format_number(value: float | None) -> str:
    """Show points without needless digits, and no points as nothing."""
    return "" if value is None else f"{round(value, 6) + 0.0:.10g}"


def printable(text: str) -> str:
    """Replace the characters that a spreadsheet or a terminal would refuse or obey."""
    return _UNPRINTABLE.sub("?", text.replace("\r\n", "\n"))


def to_csv(headings: list[str], rows: list[Row], numeric: set[str]) -> bytes:
    """Write UTF-8 with the mark that tells Excel so, and an apostrophe before any formula."""

    def guarded(heading: str, text: str) -> str:
        if heading in numeric and as_number(text) is not None:
            # Where the comma is the decimal sign, 3.375 is read as thousands. 3.3750 is not.
            return text + "0" if re.search(r"\.\d{3}$", text) else text
        return "'" + text if _FORMULA.match(text) else text

    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow([guarded("", heading) for heading in headings])
    writer.writerows([guarded(h, row.get(h, "")) for h in headings] for row in rows)
    return stream.getvalue().encode("utf-8-sig")


def to_excel(headings: list[str], rows: list[Row], numeric: set[str], highlight: str) -> bytes:
    """Write a workbook in which text is typed as text, which a CSV file cannot say."""
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.title = "marks"
    sheet.freeze_panes = "B2"
    table = [{heading: heading for heading in headings}, *rows]
    for column, heading in enumerate(headings, start=1):
        layout = sheet.column_dimensions[get_column_letter(column)]
        layout.width = min(max(len(row.get(heading, "")) for row in table) + 2, 45)
        # The whole column has the format, for the sake of an ID typed in a new row.
        layout.number_format = form = "General" if heading in numeric else "@"
        for line, row in enumerate(table, start=1):
            if text := row.get(heading, ""):
                cell = sheet.cell(line, column)
                if heading in numeric and (value := as_number(text)) is not None:
                    cell.value = value
                else:
                    cell.value = text
                    cell.data_type = "s"
                    cell.number_format = form
                if text == highlight:
                    cell.fill = PatternFill("solid", start_color="FFF2CC")
        sheet.cell(1, column).font = Font(bold=True)
    stream = io.BytesIO()
    workbook.save(stream)
    return stream.getvalue()


@dataclass
class Table:
    """A saved file's rows, by their numbers in a spreadsheet."""

    name: str
    headings: list[str]
    rows: dict[int, Row]

    @classmethod
    def below(cls, path: Path, lines: list[list[str]], top: int) -> Self:
        """Take the headings from one of a file's lines, and the rows from those under it."""
        width = max(map(len, lines))
        lines = [line + [""] * (width - len(line)) for line in lines]
        headings = [heading or f"column {i}" for i, heading in enumerate(lines[top], start=1)]
        if twice := [h for h, count in Counter(map(str.lower, headings)).items() if count > 1]:
            raise CourseError(f"{path} has two columns headed {twice[0]!r}. Rename one.")
        rows = {
            number: dict(zip(headings, line, strict=True))
            for number, line in enumerate(lines[top + 1 :], start=top + 2)
            if any(line)
        }
        return cls(path.name, headings, rows)

    @property
    def is_csv(self) -> bool:
        """Whether the file cannot tell text from numbers."""
        return not self.name.lower().endswith(".xlsx")

    def place(self, line: int, heading: str) -> str:
        """Name a cell as a spreadsheet does."""
        return f"{self.name}, cell {get_column_letter(self.headings.index(heading) + 1)}{line}"


def read_lines(path: Path, content: bytes, sheet: str = "") -> list[list[str]]:
    """Read every line of a CSV file, or of a workbook's sheet (by default its first), as text."""
    is_workbook = path.suffix.lower() == ".xlsx"
    lines = _excel_lines(path, content, sheet) if is_workbook else _csv_lines(path, content)
    return [[_unguarded(printable(text).strip()) for text in line] for line in lines]


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def _csv_lines(path: Path, content: bytes) -> list[list[str]]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CourseError(f'{path} is not in UTF-8. Save it as "CSV UTF-8".') from None

    def split(delimiter: str) -> list[list[str]]:
        stream = io.StringIO(text, newline="")
        return list(csv.reader(stream, delimiter=delimiter, skipinitialspace=True))

    def evenness(lines: list[list[str]]) -> int:
        widths = Counter(map(len, lines))
        return max(((width - 1) * count for width, count in widths.items()), default=0)

    try:
        # Spreadsheets save with semicolons where the comma is the decimal sign.
        return max(map(split, ";\t,"), key=evenness)
    except csv.Error as error:
        raise CourseError(f"{path} cannot be read as CSV ({error}).") from None


def _excel_lines(path: Path, content: bytes, name: str) -> list[list[str]]:
    try:
        workbook = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
        sheet = workbook[name] if name else workbook.worksheets[0]
    except (zipfile.BadZipFile, KeyError):
        wanted = f" with a sheet called {name!r}" if name else ""
        raise CourseError(f"{path} is not a workbook{wanted}.") from None
    return [[_as_typed(cell) for cell in line] for line in sheet.rows]


def _as_typed(cell: Cell) -> str:
    """A workbook keeps 75% as 0.75, which must not pass for a number of points."""
    if isinstance(cell.value, int | float) and "%" in cell.number_format:
        return f"{format_number(100 * cell.value)}%"
    return "" if cell.value is None else str(cell.value)
