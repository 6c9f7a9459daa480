"""Reading every row of a window in parts of bounded size."""

import numpy as np
import pandas as pd
import pytest

from xdl_monitor.audit.opening import traffic_spec
from xdl_monitor.config import as_settings
from xdl_monitor.traffic import whole_window
from xdl_monitor.traffic.sources.registry import open_source


@pytest.mark.parametrize("size", [5000, 1500, 200])
def test_each_id_comes_once_in_its_fullest_copy(tmp_path, monkeypatch, size):
    monkeypatch.setattr(whole_window, "_MAX_PILES", 4)
    monkeypatch.setattr(whole_window, "_BYTES_IN_MEMORY", 1000)
    log = pd.DataFrame({"key": [f"r{n}" for n in range(3000)], "x": np.arange(3000.0)})
    log[::2].assign(x=np.nan).to_csv(tmp_path / "a.csv", index=False)
    log.to_parquet(tmp_path / "b.parquet")
    spec = traffic_spec(as_settings({"traffic": {"source": str(tmp_path), "id": "key"}}))

    parts = list(
        whole_window.WholeWindow(open_source(spec), {"x": "number"}, spec, None).parts(size)
    )

    rows = [row for part in parts for row in zip(part.ids, part.features["x"].cells(), strict=True)]
    assert sorted(rows) == sorted(zip(log.key, log.x, strict=True))
    assert all(size / 3 < len(part) < 1.2 * size for part in parts)
