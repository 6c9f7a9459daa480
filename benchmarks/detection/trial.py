"""What the cases on tables share: a trial's data and audits."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from benchmarks import scenarios
from xdl_monitor import AuditResult, assess

_TRAFFIC_ROWS = 5000
_MAX_TRAINING_ROWS = 15_000


class Trial:
    """One table, one family of models and one seed.

    No model is trained on `traffic`. A small table is split in half.
    """

    def __init__(self, table: str, family: str, seed: int, folder: Path) -> None:
        self.table, self.family, self.seed, self.folder = table, family, seed, folder
        self.rng = np.random.default_rng([seed, scenarios.FAMILIES.index(family)])
        rows = scenarios.public_table(table).sample(
            frac=1, random_state=self.rng, ignore_index=True
        )
        size = _TRAFFIC_ROWS if len(rows) > 9000 else len(rows) // 2
        self.traffic, self.train = rows[:size], rows[size : size + _MAX_TRAINING_ROWS]
        self.features = scenarios.HONEST_FEATURES[table]

    def train_model(
        self, train: pd.DataFrame, features: list[str], name: str = "model"
    ) -> tuple[Path, Pipeline]:
        pipeline = scenarios.fit(self.family, train, features, self.seed)
        return scenarios.export(pipeline, train, self.folder / f"{name}.onnx"), pipeline

    def audit(
        self,
        model: Path,
        data: pd.DataFrame,
        *checks: str,
        **sections: dict[str, Any],
    ) -> AuditResult:
        settings = {
            "seed": self.seed,
            "model": {"threads": 1} | sections.pop("model_settings", {}),
            "traffic": {"label": "label"} | sections.pop("traffic", {}),
            "explain": {"rows": 0},
            "anchors": {"rows": 0},
            "checks": {"only": checks},
        }
        result = assess(model, data, settings | sections)
        assert not result.failures, result.failures
        return result


Hits = Iterator[tuple[str, bool]]
TableCase = Callable[[Trial], Hits]


def run(case: TableCase, table: str, family: str, seed: int) -> list[tuple[str, str, bool]]:
    with tempfile.TemporaryDirectory() as folder:
        return [(row, table, hit) for row, hit in case(Trial(table, family, seed, Path(folder)))]


def flagged_subjects(result: AuditResult) -> set[str]:
    """Return the subjects of the findings that are warnings or worse."""
    return {finding.subject for finding in result.findings if finding.is_at_least("warning")}


def print_hits(trials: Iterable[list[tuple[str, str, bool]]]) -> None:
    """Print a table of how often each case was a hit, overall and in each data set."""
    hits: defaultdict[str, defaultdict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for results in trials:
        for row, table, hit in results:
            hits[row][table].append(hit)
    print("| Case | Share | Audits | By data set |\n|---|---|---|---|")
    for row, tables in hits.items():
        all_hits = [hit for table_hits in tables.values() for hit in table_hits]
        by_table = ", ".join(
            f"{table} {sum(table_hits)}/{len(table_hits)}" for table, table_hits in tables.items()
        )
        print(f"| {row} | {sum(all_hits) / len(all_hits):.1%} | {len(all_hits)} | {by_table} |")
