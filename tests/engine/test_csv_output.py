"""CSV files that are safe in a spreadsheet, and plain to a program."""

import csv
import stat

import pytest

from xdl_monitor.config import as_settings
from xdl_monitor.data.csv_output import csv_target, from_cell, write_csv
from xdl_monitor.errors import InputError

ORDINARY = [
    *("r1042", "0", "1042", "12345678901", "W4-0012", "1042#3", "2024-000123", "marc1", "a,b"),
    *("123e4567-e89b-12d3-a456-426614174000", "00ab12", 'say "no"', "a;=1+1", "two\nlines"),
]
AT_RISK = [
    *("007", "123456789012", "12345678901234567890", "1E5", "1.10", "1,000", "5%", "(5)", "TRUE"),
    *("2026-01-05", "1/2", "3-4", "12:30", "2026-01-05 12:30:00", "MAR1", "SEPT2", "1-Jan", "#N/A"),
    *("=cmd|' /C calc'!A0", "+1", "-1", "@SUM(A1)", "\t=1", " 12", "'007", "'quoted"),
]


def written(folder, ids):
    write_csv(folder / "ids.csv", ["id"], ([text] for text in ids))
    with (folder / "ids.csv").open(newline="") as file:
        return [row["id"] for row in csv.DictReader(file)]


def test_a_plain_reader_gets_ordinary_ids_back(tmp_path):
    assert written(tmp_path, ORDINARY) == ORDINARY
    assert b'"a;=1+1"' in (tmp_path / "ids.csv").read_bytes()
    assert stat.S_IMODE((tmp_path / "ids.csv").stat().st_mode) == 0o600


def test_an_id_that_a_spreadsheet_would_change_is_marked_as_text(tmp_path):
    cells = written(tmp_path, AT_RISK)
    assert cells == [f"'{text}" for text in AT_RISK]
    assert list(map(from_cell, [*cells, "'tis"])) == [*AT_RISK, "'tis"]


def test_numbers_stay_numbers_and_other_scripts_are_announced(tmp_path):
    write_csv(tmp_path / "out.csv", ["id", "=x"], [["é", -0.5]])
    assert (tmp_path / "out.csv").read_bytes() == "\ufeffid,'=x\r\né,-0.5\r\n".encode()


def test_a_failure_midway_leaves_the_old_file(tmp_path):
    def rows():
        yield ["a"]
        raise InputError("The log broke.")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError, match="broke"):
        write_csv(tmp_path / "out.csv", ["id"], rows())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize(
    ("source", "refused", "allowed"),
    [
        ("log.csv", "log.csv", "ids.csv"),
        ("log.csv", "link.csv", "log.csv.csv"),
        ("logs", "logs/day=1/ids.csv", "logs.csv"),
        ("*.csv", "ids.csv", "out/ids.csv"),
        ("logs/**/*.csv", "logs/a/b/ids.csv", "ids.csv"),
        ("postgresql://localhost/logs", "audit.toml", "ids.csv"),
        ("${LOGS}", "model.onnx", "ids.csv"),
    ],
)
def test_an_input_is_never_the_target(tmp_path, monkeypatch, source, refused, allowed):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link.csv").symlink_to("log.csv")
    settings = as_settings({"traffic": {"source": source}, "model": {"path": "model.onnx"}})
    with pytest.raises(InputError, match="Write elsewhere"):
        csv_target(refused, settings, ["audit.toml"])
    assert str(csv_target(allowed, settings, ["audit.toml"])) == allowed
