"""Train the LIME paper's classifier of posts on religion, and write it beside held-out posts.

    python examples/newsgroups/prepare.py [POSTS.parquet]
    xdl audit examples/newsgroups/audit.toml

The data is two groups of 20 Newsgroups (Ken Lang, 1995; split by date by Jason Rennie), which
scikit-learn downloads unless a copy with the columns `text`, `label` and `split` is given.

The posts keep their headers, and the model learns those instead of religion.
"""

import argparse
from pathlib import Path

import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.datasets import fetch_20newsgroups
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

GROUPS = ["alt.atheism", "soc.religion.christian"]


def downloaded(split: str) -> pd.DataFrame:
    posts = fetch_20newsgroups(subset=split, categories=GROUPS)
    labels = [posts.target_names[target] for target in posts.target]
    return pd.DataFrame({"text": posts.data, "label": labels, "split": split})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("posts", type=Path, nargs="?")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()
    if arguments.posts:
        posts = pd.read_parquet(arguments.posts)
    else:
        posts = pd.concat([downloaded("train"), downloaded("test")])
    train, traffic = posts[posts.split == "train"], posts[posts.split == "test"]
    pipeline = make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression(C=10))
    pipeline.fit(train.text, train.label)
    model = to_onnx(
        pipeline,
        initial_types=[("text", StringTensorType([None, 1]))],
        options={TfidfVectorizer: {"locale": "C"}},  # the default needs a locale that may be absent
    )
    (arguments.out / "model.onnx").write_bytes(model.SerializeToString())
    traffic[["text", "label"]].to_parquet(arguments.out / "traffic.parquet", index=False)
    print(
        f"It is right on {pipeline.score(traffic.text, traffic.label):.0%} of the held-out posts."
    )


if __name__ == "__main__":
    main()
