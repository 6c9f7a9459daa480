"""scikit-learn classifiers, trained and exported to ONNX as a user would."""

import warnings

import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

CLASSIFIERS = {
    "linear": lambda: LogisticRegression(max_iter=1000),
    "trees": lambda: GradientBoostingClassifier(n_estimators=200, max_features=0.2, random_state=0),
    "mlp": lambda: MLPClassifier((50, 50), early_stopping=True, n_iter_no_change=3, random_state=0),
}
ADULT_FEATURES = [
    "age", "workclass", "education", "marital_status", "occupation", "relationship", "race",
    "capital_gain", "capital_loss", "hours_per_week", "native_country",
]  # fmt: skip


def split_adult(public_data, rng):
    """Return the Adult census table in two random halves: training rows and traffic."""
    adult = pd.read_parquet(public_data / "adult/adult.parquet")
    adult = adult.sample(frac=1, random_state=rng, ignore_index=True)
    return adult[: len(adult) // 2], adult[len(adult) // 2 :]


def table_classifier(family, train, features, path):
    """Fit one of `CLASSIFIERS` to `train.label`, and save it with one input per column."""
    numbers = list(train[features].select_dtypes("number"))
    categories = [name for name in features if name not in numbers]
    rows = train[features].astype(dict.fromkeys(numbers, "float32"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((StandardScaler(), numbers), (encoder, categories))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        pipeline = make_pipeline(columns, CLASSIFIERS[family]()).fit(rows, train.label)
    path.write_bytes(to_onnx(pipeline, rows[:1], target_opset=18).SerializeToString())
    return path


def text_classifier(texts, labels, path, c=1.0):
    """Fit and save a logistic regression on TF-IDF, with inverse regularisation `c`."""
    pipeline = make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression(C=c)).fit(texts, labels)
    inputs = [("text", StringTensorType([None, 1]))]
    model = to_onnx(pipeline, initial_types=inputs, options={TfidfVectorizer: {"locale": "C"}})
    path.write_bytes(model.SerializeToString())
    return path


def pair_classifier(pairs, labels, path):
    """Fit a logistic regression on each column's TF-IDF. Save it with an input for each column."""
    columns = make_column_transformer(*((TfidfVectorizer(), name) for name in pairs))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(pairs, labels)
    inputs = [(name, StringTensorType([None, 1])) for name in pairs]
    model = to_onnx(pipeline, initial_types=inputs, options={TfidfVectorizer: {"locale": "C"}})
    path.write_bytes(model.SerializeToString())
    return pipeline
