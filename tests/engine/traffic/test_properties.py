"""Our own parsers give a result or an InputError for any input, and read back what was written."""

import csv
import io
import json
import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.support.logs import in_order, read, spec_of
from xdl_monitor import InputError
from xdl_monitor.config.times import parse_time
from xdl_monitor.traffic.parse.numbers import read_number
from xdl_monitor.traffic.parse.times import EARLIEST, LATEST, TimeColumn
from xdl_monitor.traffic.sources.files.discovery import partitions_of
from xdl_monitor.traffic.sources.files.path_dates import date_of
from xdl_monitor.traffic.sources.memory import MemorySource
from xdl_monitor.traffic.sources.registry import open_source
from xdl_monitor.traffic.windows import period_ending


def made_of(*pieces, most=12):
    """Chance seldom finds a grammar's corners, so most of the text is made of its own pieces."""
    piece = st.sampled_from(pieces)
    return st.lists(
        st.one_of(piece, piece, piece, st.characters(codec="utf-8")), max_size=most
    ).map("".join)


NUMBERS = made_of(*"0159.,-+e() '’−∞٣²", "000", "inf", "nan", "999", "true", most=8)
TIMES = made_of(
    *"/-.:, TZ+", "2026", "03", "31", "1", "13", "0000", "9999", "2026-03-01", "1/2/", "10:30",
    ":60", " PM", " UTC", "+25:99", "Mar", "1773491400", "e999", "20260314", "W09", most=7,
)  # fmt: skip
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | NUMBERS | TIMES | st.just("\ud800"),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["x", "0", "", "\ud800"]), inner)
    ),
    max_leaves=3,
)
ROLES = st.fixed_dictionaries(
    {}, optional=dict.fromkeys(["id", "time", "label", "group", "version"], st.just("y"))
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def read_or_refuse(path, content, kind, roles):
    path.write_bytes(content)
    try:
        sample = read(path, {"x": kind}, **roles)
    except InputError as error:
        str(error).encode()
    else:
        assert 0 < len(sample) <= sample.rows.in_window
        sample.sha256()
        sample.rows.canonical_json()


@given(
    header=st.sampled_from(["", "x,y\n", "x;y\r\n", "y\tx\n", "x\n"]),
    body=made_of(*',;\t"\n\r #-\0\ufeff', "x", "y", "1", "1,2\n", "Total", "2026-03-01", most=30),
    encoding=st.sampled_from(["utf-8", "utf-16", "utf-16-le", "cp1252"]),
    kind=st.sampled_from(["number", "text", "any"]),
    roles=ROLES,
)
def test_any_csv_gives_rows_or_an_input_error(folder, header, body, encoding, kind, roles):
    read_or_refuse(folder / "a.csv", (header + body).encode(encoding, "replace"), kind, roles)


@given(
    start=st.sampled_from(
        [
            b"",
            b"\x1f\x8b\x08",
            b"BZh9",
            b"\xfd7zXZ\0",
            b"\x28\xb5\x2f\xfd",
            b"PK\3\4",
            b"PAR1",
            b"\xff\xfe",
            b"[",
            b"x\n",
        ]
    ),
    rest=st.binary(max_size=60),
)
def test_any_bytes_give_rows_or_an_input_error(folder, start, rest):
    read_or_refuse(folder / "log", start + rest, "text", {})


@given(
    cells=st.lists(made_of(*',;\t|"\n\r #é', most=6).map("a{}".format), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_text_is_read_as_it_was_written(folder, cells, delimiter, quoting):
    cells = [
        "".join(c for c in cell if c.isprintable() or (c.isspace() and c < "\x1c"))
        for cell in cells
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(
        [("n", "x"), *enumerate(cells)]
    )
    (folder / "a.csv").write_bytes(text.getvalue().encode())

    assert in_order(read(folder / "a.csv", {"x": "text"}, id="n")) == cells


@given(
    lines=st.lists(
        st.fixed_dictionaries({"x": JSON_VALUES, "y": JSON_VALUES}).map(json.dumps)
        | JSON_VALUES.map(json.dumps)
        | made_of(*'{}[]":,\\ ', '"x"', "1", "1e999", "9" * 5000, "null"),
        max_size=5,
    ),
    kind=st.sampled_from(["number", "text", "any"]),
    roles=ROLES,
)
@example(lines=['{"x": ""}'] * 2 + ['{"\\ud800": 1}'], kind="number", roles={})
def test_any_json_gives_rows_or_an_input_error(folder, lines, kind, roles):
    read_or_refuse(folder / "a.jsonl", "\n".join(lines).encode(), kind, roles)


@given(text=NUMBERS, mark=st.sampled_from([".", ",", "presumably .", "unknown"]))
def test_any_text_is_a_number_or_is_not(text, mark):
    with suppress(ValueError):
        number = read_number(text, mark)
        assert not (number < 0 and set(text).isdisjoint("-−–("))


@given(
    number=st.floats(-1e12, 1e12),
    places=st.integers(0, 5),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
@example(number=1234.567, places=3, marks=" ,")
def test_a_number_is_read_in_any_style(number, places, marks):
    written = f"{number:,.{places}f}".translate(str.maketrans(",.", marks))

    assert math.isclose(read_number(written, marks[1]), round(number, places))


def times_of(cells, **traffic):
    log = MemorySource(pa.table({"at": cells}))
    column = TimeColumn(log, "at", spec_of(**traffic))
    return column.read(next(log.batches(["at"])))


@given(
    cells=st.lists(TIMES, min_size=1, max_size=3) | st.lists(st.floats(), min_size=1, max_size=3),
    time_format=st.sampled_from([None, None, None, "excel", "epoch_s", "%d/%m/%Y", "%Y-%m-%d%z"]),
    zone=st.sampled_from(["UTC", "America/New_York"]),
)
def test_any_cells_give_times_or_an_input_error(cells, time_format, zone):
    with suppress(InputError):
        times = times_of(cells, time_format=time_format, timezone=zone)
        assert len(times) == len(cells)
        assert (np.isnat(times) | ((times >= EARLIEST) & (times < LATEST))).all()


@given(
    seconds=st.integers(2 * 10**8, 28 * 10**8),
    quarters=st.integers(-48, 56),
    style=st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S %z", "%b %d, %Y %I:%M:%S %p %z"]
    ),
)
def test_a_time_is_read_in_any_style_and_zone(seconds, quarters, style):
    time = datetime.fromtimestamp(seconds, UTC)
    local = time.astimezone(timezone(timedelta(minutes=15 * quarters)))

    assert times_of([local.strftime(style)]).tolist() == [time.replace(tzinfo=None)]


@given(
    until=TIMES | st.datetimes().map(str),
    window=st.builds("{}{}".format, made_of(*"019.-e", "999999", most=3), st.sampled_from("smhdw")),
)
def test_any_typed_window_is_a_period_or_an_input_error(until, window):
    with suppress(InputError, ValidationError):
        period = period_ending(parse_time(until), "at", spec_of(window=window))
        assert period.since < period.until


@given(name=made_of(*"=%-_. *[", "%ff", "%00", "x", "2026", "02", "30", "month=", most=8))
def test_any_folder_name_gives_rows_or_an_input_error(tmp_path_factory, name):
    root = tmp_path_factory.mktemp("folders")
    path = root / f"a{name.replace('/', '').replace(chr(0), '')}" / "a.csv"
    path.parent.mkdir()
    path.write_text("n\n1\n")
    date = date_of(path.parent.name, None, is_folder=True)

    assert date is None or date.is_day == (date.end - date.start == timedelta(days=1))
    with suppress(InputError):
        log = open_source(spec_of(root))
        assert log.count_rows() == 1
        assert set(partitions_of(path)) <= {*log.columns, ""}
