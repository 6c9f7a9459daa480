import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from tests.support.logs import in_order, read, reasons, spec_of
from tests.support.oversized import CASES
from xdl_monitor import InputError
from xdl_monitor.traffic.sources.registry import open_source


@pytest.mark.skipif(sys.platform != "linux", reason="it measures memory as Linux does")
@pytest.mark.slow
def test_a_log_past_a_limit_is_refused_within_3_gb(tmp_path):
    command = [sys.executable, "-m", "tests.support.oversized", tmp_path]
    run = subprocess.run(command, capture_output=True, text=True, check=False)

    outcomes = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(outcomes) == len(CASES), run.stderr
    for name, outcome, peak in outcomes:
        assert re.search(CASES[name][1], outcome), name
        assert peak < 3e9, name


@pytest.mark.parametrize(
    "options",
    [{}, {"use_dictionary": False, "column_encoding": {"x": "DELTA_BYTE_ARRAY"}}],
    ids=["dictionary", "prefixes"],
)
def test_parquet_that_stores_a_long_text_once_is_read_a_little_at_a_time(tmp_path, options):
    texts = pd.DataFrame({"x": [None, *["a" * 100_000] * 2000]})
    texts.to_parquet(tmp_path / "a.parquet", **options)

    sizes = [batch.table.nbytes for batch in open_source(spec_of(tmp_path)).batches(["x"])]

    assert max(sizes) < 130e6 < 200e6 <= sum(sizes)


def test_a_cell_at_the_limit_is_read_and_a_long_time_costs_its_row(tmp_path):
    texts, times = ["é" * 1_000_000, "b", "c"], ["2026-03-01", "2026-03-01", "2026 " * 10_000]
    pd.DataFrame({"x": texts, "at": times}).to_parquet(tmp_path / "a.parquet")

    sample = read(tmp_path, {"x": "text"}, time="at")

    assert (in_order(sample), reasons(sample)) == (texts[:2], {"'at' is no time": 1})


def test_a_large_value_stays_in_postgresql(postgres):
    query = "SELECT 1 AS x, repeat('a', 5000000) AS text, to_json(repeat('a', 5000000)) AS json"

    assert in_order(read(postgres, query=query)) == [1]
    for column in ("text", "json"):
        with pytest.raises(InputError, match="4,000,000 bytes"):
            read(postgres, {column: "text"}, query=query)
