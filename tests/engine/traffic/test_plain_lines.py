"""Arrow splits a CSV file's well-formed lines, and gives just what reading line by line gives."""

import random

import pytest

from xdl_monitor import InputError
from xdl_monitor.traffic import source
from xdl_monitor.traffic.sources.files import counted_lines, plain_lines
from xdl_monitor.traffic.sources.files.delimited import DelimitedFile
from xdl_monitor.traffic.sources.files.fetching import Fetcher
from xdl_monitor.traffic.sources.files.text import TextFile

CELLS = ["1", "2.5", "", "NA", "é", "-", "x y", "z "]
QUOTED = ['"q"', '""', '"a,;|\tb"', '"say ""x"""', '" s"']
ODD_CELLS = [" 7", ' "s"', 'x"y', '"x"y', '"two\nlines"', '"', "b", "\0", "\ufeff1", "\x0b", "\x85"]
ODD_LINES = ["", "  ", ",,", "-,-,-", "---,---,---", "# note", "1,2", "1,2,3,", "1,2,3,4"]
ODD_LINES += ["a,b,c", "c,a,b", "\ufeffa,b,c", " a, b, c", "Total,1,2", '"","",""', "\ufeff1,2,3"]


def messy_log(chance):
    delimiter, end = chance.choice(",;\t|"), chance.choice(["\n", "\r\n", "\r"])
    cells = CELLS + chance.choice([[], QUOTED, [" 7", "  "]])

    def line():
        row = [*chance.choices(cells, k=2), "9"]
        if chance.random() < 0.03:
            row[0] = chance.choice(ODD_CELLS)
        chance.shuffle(row)
        is_odd = chance.random() < 0.03
        return chance.choice(ODD_LINES).replace(",", delimiter) if is_odd else delimiter.join(row)

    last = chance.choice([*ODD_LINES, "1,2,3"]).replace(",", delimiter)
    text = end.join([delimiter.join("abc"), *(line() for _ in range(80)), last])
    return text.encode() + chance.choice([b"", b"", end.encode(), end.encode() * 3, b"\xc3"])


def batches_in(path):
    """Return each batch's rows and bad lines, and then the error that ended the file, if any."""
    read = []
    try:
        for batch in DelimitedFile(TextFile(path, "utf-8", Fetcher()), "abc").batches("ca"):
            read.append((batch.table.to_pydict(), batch.bad_lines))
    except InputError as error:
        read.append((type(error), error.message))
    return read


@pytest.fixture
def runs(monkeypatch):
    """The number of lines in each run that Arrow has split."""
    lengths = []

    def split(*arguments):
        table = plain_lines.split_plain_lines(*arguments)
        lengths.append(len(table or ()))
        return table

    monkeypatch.setattr(counted_lines, "split_plain_lines", split)
    return lengths


def test_messy_files_read_the_same_either_way(tmp_path, monkeypatch, runs):
    path, chance, files = tmp_path / "log.csv", random.Random(0), 60
    for _ in range(files):
        path.write_bytes(messy_log(chance))
        monkeypatch.setattr(source, "_BATCH_ROWS", chance.choice([3, 10, 1000]))
        monkeypatch.setattr(counted_lines, "_BLOCK_CHARACTERS", chance.choice([20, 60, 150]))
        monkeypatch.setattr(plain_lines, "MIN_LINES", 1000)
        line_by_line = batches_in(path)
        monkeypatch.setattr(plain_lines, "MIN_LINES", 2)

        assert batches_in(path) == line_by_line, path.read_bytes()
    assert sum(runs) > 30 * files


@pytest.mark.parametrize("row", ["1,x,2\n", '1,"x, ""y""",2\r\n', "1, x, 2\n"])
def test_arrow_splits_an_ordinary_file(tmp_path, runs, row):
    (tmp_path / "log.csv").write_bytes(f"a,b,c\n{row * 500}".encode())

    assert batches_in(tmp_path / "log.csv") == [({"c": ["2"] * 500, "a": ["1"] * 500}, ())]
    assert runs == [499]
