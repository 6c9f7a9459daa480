"""Writes CSV files whose ids and other texts a spreadsheet neither runs nor rewrites."""

import csv
import re
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from io import TextIOWrapper
from tempfile import TemporaryFile

from xdl_monitor.config import VERSION_FIELD, Settings
from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import AnyPath, locate, open_atomically

_MARK = "'"
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_NUMBER = r"\(?[$€£¥]? ?(\d[\d,. ]*|[.,]\d+)(e[+-]?\d+)? ?[%$€£¥]?\)?"
_DATE = (
    r"\d{1,4}[-/]\d{1,2}([-/]\d{1,4})?|\d{1,2}[-/]\d{4}|\d+( \d+)?[./]\d+(\.\d+)?"
    rf"|\d{{1,4}}[-/ ]?{_MONTH}([-/, ]*\d{{1,4}})?|{_MONTH}[-/ ]?\d{{1,4}}([-/, ]+\d{{2,4}})?"
)
_TIME = r"\d+:\d+(:\d+)?([.,]\d+)? ?(am?|pm?|z)?|\d{1,2} ?[ap]m|\d{1,2} [ap]"
_CONVERTED = re.compile(
    rf"({_NUMBER}|({_DATE})([ t]({_TIME}))?|{_TIME}|true|false|#[a-z/0]+[!?]?)\s*", re.IGNORECASE
)
# Some spreadsheets also take the full-width signs for a formula's start, and skip blanks before it.
_FORMULA = re.compile(rf"[=+\-@\uff1d\uff0b\uff0d\uff20\s{_MARK}]")
# From 12 digits on, Excel shows a number as 1.23457E+11, and saves it so.
_SURVIVES_AS_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")


def as_cell(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run or change, and no other."""
    is_at_risk = _FORMULA.match(text) or _CONVERTED.fullmatch(text)
    return _MARK + text if is_at_risk and not _SURVIVES_AS_NUMBER.fullmatch(text) else text


def from_cell(cell: str) -> str:
    """Undo `as_cell`. A text that it did not write is returned as it is."""
    return cell[1:] if cell.startswith(_MARK) and as_cell(cell[1:]) == cell else cell


def write_csv(
    path: AnyPath, header: Sequence[str], rows: Iterable[Sequence[str | float | None]]
) -> None:
    """Write a private file atomically, a row at a time. Each text goes through `as_cell`."""

    def cells(row: Sequence[str | float | None]) -> list[str | float | None]:
        return [as_cell(value) if isinstance(value, str) else value for value in row]

    is_ascii = True
    try:
        # The target is opened first, so that a bad path is found before the rows are worked out.
        with open_atomically(path) as file, TemporaryFile() as body:
            text = TextIOWrapper(body, "utf-8", errors="backslashreplace", newline="")
            # Where spreadsheets split at semicolons, only quotes keep `a;=b` in one cell.
            plain, quoted = csv.writer(text), csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
            for part in ([header], rows):
                for row in part:
                    joined = "".join(value for value in row if isinstance(value, str))
                    is_ascii &= joined.isascii()
                    (quoted if ";" in joined or "\t" in joined else plain).writerow(cells(row))
            text.seek(0)
            # Excel needs the mark to read UTF-8. It upsets some programs, so ASCII goes without.
            file.write(b"" if is_ascii else BOM_UTF8)
            shutil.copyfileobj(body, file)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or first_line(error)}.") from None


def csv_target(location: str, settings: Settings, also_read: Iterable[str] = ()) -> AnyPath:
    """Return where to write a CSV file. Raise `InputError` if that is, or would become, an input.

    `also_read` are the command's other inputs, such as the audit file.
    """
    path = locate(location)
    target = path.resolve()
    inputs = {f"the input {name}": locate(name).resolve() for name in also_read}
    sources = {
        "traffic.source": settings.traffic.source,
        "labels.source": settings.labels.source,
        "reference.source": settings.reference.source,
        "model.path": settings.model.path,
    }
    for key, source in sources.items():
        try:
            inputs |= {key: settings.resolve(source.replace(VERSION_FIELD, "*"))} if source else {}
        except InputError:  # a database or a registry
            continue
    for name, source_path in inputs.items():
        if _is_part_of(target, source_path):
            raise InputError(f"{location} is, or would be read as, {name}. Write elsewhere.")
    if path.suffix.lower() != ".csv" and (path.is_file() or not path.exists()):  # /dev/stdout may
        raise InputError(f"{location} must end in .csv.")
    return path


def _is_part_of(file: AnyPath, source: AnyPath) -> bool:
    """Return whether a source, which is a file, a folder or a glob, takes in this file."""
    return type(file) is type(source) and _starts_with(file.parts, source.parts)


def _starts_with(parts: Sequence[str], patterns: Sequence[str]) -> bool:
    if not patterns or not parts:
        return not patterns
    if patterns[0] == "**":
        return _starts_with(parts, patterns[1:]) or _starts_with(parts[1:], patterns)
    is_match = parts[0] == patterns[0] or fnmatchcase(parts[0], patterns[0])
    return is_match and _starts_with(parts[1:], patterns[1:])
