"""The projects that are audited: a model, a dated log and an audit file that both releases read."""

import json
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks import coded
from xdl_monitor.data.sample import Floats

NAME = "timed"
ROWS_A_NIGHT = 5000
NIGHTS = 6
FIRST_DAY = datetime(2024, 1, 1, tzinfo=UTC)


def end_of(night: int) -> str:
    return (FIRST_DAY + timedelta(days=night)).isoformat()


def adult_table() -> tuple[coded.CodedTable, Floats]:
    """Return Adult's features without sex, and sex."""
    table = coded.adult()
    last = table.rows.shape[1] - 1
    categories = {column: count for column, count in table.categories.items() if column != last}
    return coded.CodedTable(table.rows[:, :last], table.labels, categories), table.rows[:, last]


def adult(folder: Path, rows: int = NIGHTS * ROWS_A_NIGHT, suffix: str = "parquet") -> Path:
    """Write 400 boosted trees on Adult, with sex protected. The log's rows are drawn from it."""
    project = folder / f"adult-{rows}-{suffix}"
    if not (project / "audit.toml").exists():
        table, sex = adult_table()
        if not (model := folder / "adult.onnx").exists():
            coded.train_model("trees", table.take(slice(0, None, 2)), model)
        drawn = np.random.default_rng(0).choice(np.arange(1, len(sex), 2), rows)
        _write(
            project, table.take(drawn), suffix, model, sex=np.where(sex[drawn], "male", "female")
        )
    return project


def synthetic(folder: Path, classes: int = 2, columns: int = 20) -> Path:
    """Write an MLP on normal columns, of which ten carry the signal."""
    project, rows = folder / f"synthetic-{classes}-{columns}", NIGHTS * ROWS_A_NIGHT
    if not (project / "audit.toml").exists():
        data, labels = make_classification(
            2 * rows, columns, n_informative=10, n_classes=classes, class_sep=2, random_state=0
        )
        table = coded.CodedTable(data.astype(np.float32), labels, {})
        model = coded.train_model("mlp", table.take(slice(rows)), project.with_suffix(".onnx"))
        _write(project, table.take(slice(rows, None)), "parquet", model)
    return project


def fresh_copy(project: Path) -> Path:
    """Return the audit file of a copy of the project, which has no store yet."""
    copy = tempfile.mkdtemp(prefix="run-", dir=project.parent)
    return Path(shutil.copytree(project, copy, dirs_exist_ok=True), "audit.toml")


def _write(
    project: Path, table: coded.CodedTable, suffix: str, model: Path, **protected: object
) -> None:
    project.mkdir(exist_ok=True)
    shutil.copy(model, project / "model.onnx")
    count, features = len(table.rows), table.frame()
    times = FIRST_DAY + pd.to_timedelta(np.arange(count) * NIGHTS * 86_400 // count, "s")
    log = features.assign(id=np.arange(count), time=times, label=table.labels, **protected)
    getattr(log, f"to_{suffix}")(project / f"log.{suffix}", index=False)
    categories = "".join(
        f"x{column} = {{ {', '.join(f'{code} = {str(code)!r}' for code in range(size))} }}\n"
        for column, size in table.categories.items()
    )
    (project / "audit.toml").write_text(
        f'name = "{NAME}"\n[model]\npath = "model.onnx"\n'
        f'[traffic]\nsource = "log.{suffix}"\nid = "id"\ntime = "time"\nlabel = "label"\n'
        f'window = "1d"\nfeatures = {json.dumps(list(features))}\n'
        f"[traffic.categories]\n{categories}"
        f"[policy]\nprotected = {json.dumps(list(protected))}\n"
    )
