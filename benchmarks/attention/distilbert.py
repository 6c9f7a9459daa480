"""The attention check on DistilBERT SST-2, with its torch model and the default budget."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import pretrained
from benchmarks.printing import Row
from xdl_dashboards.wording import measure_text
from xdl_monitor import assess, load_settings
from xdl_monitor.config import override


def measures() -> Iterator[Row]:
    checks = {"only": ("attention",), "attention": {"model": pretrained.DISTILBERT}}
    with tempfile.TemporaryDirectory() as folder:
        file = pretrained.distilbert_project(Path(folder), ("logits", "attention"))
        settings = override(
            load_settings(file), checks=checks, explain={"rows": 0}, anchors={"rows": 0}
        )
        reviews = pd.read_parquet(file.with_name("reviews.parquet"))
        result = assess(file.with_name("model.onnx"), reviews, settings)
    (check,) = result.checks
    columns, rows = measure_text.measure_table(check.measures)
    for row in rows:
        yield dict(zip(columns, row, strict=True))
    print(f"\n{check.reason} It took {result.cost[check.name].seconds:.0f} s.")
