"""scikit-learn's default models behind the usual preprocessing, trained once and kept on disk."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import sklearn
from filelock import FileLock
from sklearn import ensemble, linear_model, neural_network
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.real.tables import features_of
from benchmarks.scenarios import export, single_precision
from xdl_monitor.data.sample import Floats

CACHE = Path(os.environ.get("XDL_BENCH_CACHE", "~/.cache/xdl-monitor/benchmarks")).expanduser()
# Each family's classifier and regressor.
FAMILIES = {
    "linear": (linear_model.LogisticRegression, linear_model.Ridge),
    "boosted": (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor),
    "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    "mlp": (neural_network.MLPClassifier, neural_network.MLPRegressor),
}
# A value's decision has changed if it moved by this many standard deviations of the values.
_VALUE_TOLERANCE = 0.25
_RELIANCE_ROWS = 500


@dataclass(frozen=True)
class Fitted:
    """A fitted pipeline, and what it makes of a table's rows."""

    pipeline: Pipeline

    @property
    def features(self) -> list[str]:
        return list(self.pipeline.feature_names_in_)

    @property
    def classes(self) -> list[str] | None:
        return list(self.pipeline.classes_) if hasattr(self.pipeline, "classes_") else None

    def scores(self, rows: pd.DataFrame) -> Floats:
        """Return each row's probabilities, or its value in a single column."""
        score = self.pipeline.predict_proba if self.classes else self.pipeline.predict
        return np.asarray(score(single_precision(rows[self.features]))).reshape(len(rows), -1)

    def loss(self, rows: pd.DataFrame) -> float:
        """Return the Brier score, or the mean squared error."""
        labels = rows.label.to_numpy()[:, None]
        truth = labels == np.array(self.classes) if self.classes else labels
        return float(np.square(self.scores(rows) - truth).sum(axis=1).mean())

    def decisions_changed(self, before: pd.DataFrame, after: pd.DataFrame) -> float:
        """Return the share of rows that get another class, or a clearly different value."""
        old, new = self.scores(before), self.scores(after)
        if self.classes:
            return float(np.mean(old.argmax(axis=1) != new.argmax(axis=1)))
        return float(np.mean(np.abs(new - old) > _VALUE_TOLERANCE * old.std()))

    def by_reliance(self, rows: pd.DataFrame) -> list[str]:
        """Return the features, starting with the one whose shuffling moves the scores most."""
        rows = rows.sample(min(len(rows), _RELIANCE_ROWS), random_state=0)
        shuffled = [rows.assign(**{name: np.roll(rows[name], 1)}) for name in self.features]
        scores = self.scores(pd.concat([rows, *shuffled])).reshape(len(shuffled) + 1, -1)
        moves = np.abs(scores[1:] - scores[0]).mean(axis=1)
        return [self.features[index] for index in np.argsort(-moves)]


@dataclass(frozen=True)
class Model(Fitted):
    """A fitted pipeline, with the ONNX file that it was exported to."""

    path: Path


def trained(family: str, train: pd.DataFrame, seed: int = 0) -> Model:
    """Return the family's model for these rows, training it unless the cache has it."""
    rows = train[[*features_of(train), "label"]]
    contents = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    key = joblib.hash([list(rows), contents, seed, sklearn.__version__])
    path = CACHE / "models" / f"{family}-{key}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            pipeline = fit(family, rows, seed)
            joblib.dump(pipeline, path.with_suffix(".joblib"))
            export(pipeline, rows, path.with_suffix(".part")).rename(path)
    return Model(joblib.load(path.with_suffix(".joblib")), path)


def fit(family: str, rows: pd.DataFrame, seed: int) -> Pipeline:
    inputs, is_regression = single_precision(rows.drop(columns="label")), rows.label.dtype == float
    # Trees need no scaling, and its rounding would move exported rows across their thresholds.
    scaling = [] if family in ("boosted", "forest") else [StandardScaler()]
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), *scaling),
            list(inputs.select_dtypes("number")),
        ),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            list(inputs.select_dtypes(exclude="number")),
        ),
    )
    classifier, regressor = FAMILIES[family]
    estimator = (regressor if is_regression else classifier)(random_state=seed)
    pipeline = make_pipeline(columns, estimator)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if family != "mlp" or not is_regression:
            return pipeline.fit(inputs, rows.label)
        # A network learns only standardised values. Its last layer then restores their units.
        mean, spread = rows.label.mean(), rows.label.std()
        pipeline.fit(inputs, (rows.label - mean) / spread)
    estimator.coefs_[-1] *= spread
    estimator.intercepts_[-1][:] = estimator.intercepts_[-1] * spread + mean
    return pipeline
