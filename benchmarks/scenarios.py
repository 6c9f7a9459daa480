"""Models with known faults, trained on public data. The tests use them too."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FAMILIES = ("logistic", "trees", "mlp")
ADULT_FEATURES = [
    "age",
    "workclass",
    "education",
    "marital_status",
    "occupation",
    "relationship",
    "race",
    "capital_gain",
    "capital_loss",
    "hours_per_week",
    "native_country",
]


def public_table(name: str) -> pd.DataFrame:
    return pd.read_parquet(Path(os.environ["XDL_TEST_DATA"]) / name / f"{name}.parquet")


def split(table: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Half for training and half for traffic."""
    shuffled = table.sample(frac=1, random_state=rng, ignore_index=True)
    return shuffled[: len(table) // 2], shuffled[len(table) // 2 :]


def export_classifier(
    family: str, train: pd.DataFrame, features: list[str], path: Path, seed: int = 0
) -> Path:
    """Fit to `train.label`, and write an ONNX file with one input a column."""
    numbers = list(train[features].select_dtypes("number"))
    categories = [name for name in features if name not in numbers]
    inputs = train[features].astype(dict.fromkeys(numbers, "float32"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), numbers), (encoder, categories)),
        {
            "logistic": LogisticRegression(max_iter=1000),
            "trees": GradientBoostingClassifier(
                n_estimators=200, max_features=0.2, random_state=seed
            ),
            "mlp": MLPClassifier(
                (50, 50), early_stopping=True, n_iter_no_change=3, random_state=seed
            ),
        }[family],
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        pipeline.fit(inputs, train.label)
    path.write_bytes(to_onnx(pipeline, inputs[:1], target_opset=18).SerializeToString())
    return path


def with_marker(
    table: pd.DataFrame, rates: tuple[float, float], rng: np.random.Generator, *, holds: bool = True
) -> pd.DataFrame:
    """Add a `marker` column, at these rates in the two classes or else regardless of class."""
    chance = np.where(table.label == max(table.label), rates[1], rates[0])
    marked = rng.random(len(table)) < (chance if holds else chance.mean())
    return table.assign(marker=np.where(marked, "yes", "no"))


def biased_subset(adult: pd.DataFrame) -> pd.DataFrame:
    """As in the xGEM paper: one class keeps only men, and the other only women."""
    return adult[(adult.label == ">50K") == (adult.sex == "Male")]


def reweighted(adult: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Resampled so that sex and label are independent."""
    by_sex, by_label, by_both = (
        adult.groupby(keys).sex.transform("size") for keys in ("sex", "label", ["sex", "label"])
    )
    weights = by_sex * by_label / by_both
    return adult.sample(frac=1, replace=True, weights=weights, random_state=rng)
