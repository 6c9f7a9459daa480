"""Tables as one matrix of numbers, which is all that lime, anchor-exp and alibi can take."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.scenarios import ADULT_FEATURES, HONEST_FEATURES, public_table
from xdl_monitor.data.sample import Floats, Ints

_MIN_CATEGORY_ROWS = 300


@dataclass(frozen=True)
class CodedTable:
    """A table whose categories are integer codes.

    `categories` maps the index of each such column to its number of codes.
    """

    rows: Floats
    labels: Ints
    categories: dict[int, int]

    @classmethod
    def from_frame(cls, table: pd.DataFrame, labels: pd.Series) -> Self:
        texts = [name for name in table if table[name].dtype.kind not in "iuf"]
        codes = {name: pd.factorize(table[name], sort=True)[0] for name in texts}
        return cls(
            table.assign(**codes).to_numpy(np.float32),
            pd.factorize(labels, sort=True)[0],
            {table.columns.get_loc(name): table[name].nunique() for name in texts},
        )

    def take(self, rows: Ints | slice) -> "CodedTable":
        return CodedTable(self.rows[rows], self.labels[rows], self.categories)

    def balanced(self, rng: np.random.Generator) -> "CodedTable":
        """Resample each class to the smaller one's size, as in the Anchors paper, and shuffle."""
        size = np.bincount(self.labels).min()
        by_class = [rng.choice(np.flatnonzero(self.labels == label), size) for label in (0, 1)]
        return self.take(rng.permutation(np.concatenate(by_class)))

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows).add_prefix("x")

    def named_frame(self) -> pd.DataFrame:
        """Return the frame with each category's name, as rules have it, in place of its code."""
        names = [f"x{column}" for column in self.categories]
        return self.frame().astype(dict.fromkeys(names, int)).astype(dict.fromkeys(names, str))

    def traffic_settings(self) -> dict[str, Any]:
        names = {
            f"x{column}": {code: str(code) for code in range(count)}
            for column, count in self.categories.items()
        }
        return {"features": list(self.frame()), "categories": names, "sample": len(self.rows)}


def adult(*, in_quartiles: bool = False) -> CodedTable:
    """Load Adult's 12 features, with rare categories merged and capital cut into three levels."""
    table = public_table("adult").query("split == 'train'")
    features = table[[*ADULT_FEATURES, "sex"]].copy()
    for name in ("education", "marital_status", "occupation", "native_country"):
        is_common = features.groupby(name)[name].transform("size") >= _MIN_CATEGORY_ROWS
        features[name] = features[name].where(is_common, "other")
    for name in ("capital_gain", "capital_loss"):
        features[name] = _cut(features[name], [0, features[name][features[name] > 0].median()])
    for name in ("age", "hours_per_week") if in_quartiles else ():
        features[name] = _quartiles(features[name])
    return CodedTable.from_frame(features, table.label)


def rcdv() -> CodedTable:
    table = public_table("rcdv")
    features = table[HONEST_FEATURES["rcdv"]].assign(
        priors=_cut(table.priors, [-1, 0, 5]),
        prison_violations=_cut(table.prison_violations, [0, 5]),
        age_months=_quartiles(table.age_months // 12),
        years_school=_quartiles(table.years_school),
        months_served=_quartiles(table.months_served),
    )
    return CodedTable.from_frame(features, table.label)


def lending_club() -> CodedTable:
    """Load Lending Club's 69 numeric columns, without the two that leak the outcome."""
    table = public_table("lending_club_numeric")
    leaks = ["last_fico_range_high", "last_fico_range_low"]
    return CodedTable.from_frame(table.drop(columns=["label", *leaks]), table.label)


def train_model(family: str, train: CodedTable, path: Path) -> Path:
    """Train and export a model of the Anchors paper: logistic, boosted trees or an MLP."""
    numbers = [column for column in range(train.rows.shape[1]) if column not in train.categories]
    codes = [np.arange(count) for count in train.categories.values()]
    encoder = OneHotEncoder(categories=codes, handle_unknown="ignore", sparse_output=False)
    classifier = {
        "logistic": LogisticRegression(max_iter=1000),
        "trees": GradientBoostingClassifier(n_estimators=400, max_features=0.3, random_state=0),
        "mlp": MLPClassifier((50, 50), max_iter=60, random_state=0),
    }[family]
    parts = [(StandardScaler(), numbers), (encoder, list(train.categories))]
    columns = make_column_transformer(*(part for part in parts if part[1]))
    with warnings.catch_warnings(action="ignore"):
        pipeline = make_pipeline(columns, classifier).fit(train.rows, train.labels)
    graph = to_onnx(pipeline, train.rows[:1], options={"zipmap": False}, target_opset=18)
    path.write_bytes(graph.SerializeToString())
    return path


def _quartiles(column: pd.Series) -> pd.Series:
    return _cut(column, column.quantile([0.25, 0.5, 0.75]).unique().tolist())


def _cut(column: pd.Series, limits: list[float]) -> pd.Series:
    return pd.Series(np.searchsorted(limits, column), column.index).astype(str)
