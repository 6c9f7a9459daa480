"""Train a boosted-tree model on UCI Adult, and write it beside a log of held-out traffic.

    python examples/adult/prepare.py PATH
    xdl audit examples/adult/audit.toml

PATH is the folder that holds `adult.data` and `adult.test`, from
https://archive.ics.uci.edu/dataset/2/adult (Becker and Kohavi, 1996), or one Parquet file of both
with the columns below and a `split` column of "train" and "test".
"""

import argparse
from pathlib import Path

import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

COLUMNS = [
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education_num",
    "marital_status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital_gain",
    "capital_loss",
    "hours_per_week",
    "native_country",
    "label",
]
# `fnlwgt` is a survey weight, and `education_num` repeats `education`.
FEATURES = [name for name in COLUMNS if name not in ("fnlwgt", "education_num", "sex", "label")]


def read_adult(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows and the test rows."""
    if path.is_file():
        both = pd.read_parquet(path)
        return both[both.split == "train"][COLUMNS], both[both.split == "test"][COLUMNS]
    train, test = (
        pd.read_csv(path / name, names=COLUMNS, skipinitialspace=True, comment="|")
        for name in ("adult.data", "adult.test")
    )
    return train, test.assign(label=test.label.str.rstrip("."))


def export_model(train: pd.DataFrame, path: Path) -> None:
    numbers = train[FEATURES].select_dtypes("number").columns
    inputs = train[FEATURES].astype(dict.fromkeys(numbers, "float32"))
    categories = [name for name in FEATURES if name not in numbers]
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    pipeline = make_pipeline(
        make_column_transformer((encoder, categories), remainder="passthrough"),
        GradientBoostingClassifier(n_estimators=400, max_features=0.2, random_state=0),
    )
    pipeline.fit(inputs, train.label)
    path.write_bytes(to_onnx(pipeline, inputs[:1], target_opset=18).SerializeToString())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()
    if not arguments.path.exists():
        parser.error(f"there is nothing at {arguments.path}")
    train, test = read_adult(arguments.path)
    arguments.out.mkdir(parents=True, exist_ok=True)
    export_model(train, arguments.out / "model.onnx")
    test.to_parquet(arguments.out / "traffic.parquet", index=False)
    print(f"Wrote model.onnx and traffic.parquet to {arguments.out}")


if __name__ == "__main__":
    main()
