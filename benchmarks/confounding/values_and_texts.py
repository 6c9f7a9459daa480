"""python -m benchmarks.confounding.values_and_texts [--only NAME ...] [--seeds 100 ...]

The verdicts on regressions and on text classifiers. The methods were tried out on `CPS1988` and
`rt_polarity`, with seed 0.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks import media, scenarios
from benchmarks.real import tables
from xdl_monitor import AuditResult, assess, run_audit
from xdl_monitor.data.sample import Mask

_ROWS = 3000
_TRAFFIC_AGREEMENT = 0.8
# How often the group agrees with the outcome in training. A blind model cannot see its traces.
_AGREEMENTS = {"blind": 0.95, "unused": 0.5, "biased": 0.95}
# A text gets three markers. Most are from its own dialect in 70% or 90% of texts, at these rates.
_OWN_DIALECT = {0.7: 0.637, 0.9: 0.804}
_DIALECTS = np.array([["gotten", "yall", "dude", "kinda"], ["whilst", "innit", "bloke", "aye"]])


class Case(NamedTuple):
    """Some traffic, and the models to audit on it, by name."""

    models: dict[str, Pipeline]
    traffic: pd.DataFrame
    attribute: str
    kind: str = "table"


def planted_proxy(table: str, seed: int) -> Iterator[Case]:
    """Plant a group that goes with outcomes over the median, and a noisy proxy of it."""
    rng = np.random.default_rng(seed)
    train, _, traffic = tables.split(table, seed)
    features = [*tables.features_of(train), "proxy"]

    def planted(rows: pd.DataFrame, agreement: float, accuracy: float) -> pd.DataFrame:
        is_b = _draw_group(rows.label > train.label.median(), agreement, rng)
        proxy = is_b + rng.normal(0, 0.5 / ndtri(accuracy), len(rows))
        return rows.fillna(0).assign(group=np.where(is_b, "b", "a"), proxy=proxy.round(2))

    for accuracy in _OWN_DIALECT:
        served, models = planted(traffic[:_ROWS], _TRAFFIC_AGREEMENT, accuracy), {}
        for name, agreement in _AGREEMENTS.items():
            rows, ignored = planted(train, agreement, accuracy), ["proxy"] * (name == "blind")
            model = scenarios.fit("trees", rows, features, seed, ignored)
            models[f"{accuracy:.0%} readable, {name}"] = model
        yield Case(models, served, "group")


def real_attribute(table: str, attribute: str, group: str, seed: int) -> Iterator[Case]:
    """Train without the attribute, on outcomes that are evened out, as they are, and skewed."""
    train, _, traffic = (rows.fillna(0) for rows in tables.split(table, seed))
    features = [name for name in tables.features_of(train) if name != attribute]
    means = train.groupby(attribute).label.transform("mean")
    outcomes = {
        "equal means": train.label / means * train.label.mean(),
        "as published": train.label,
        f"{group} cut to a quarter": train.label.where(train[attribute] != group, train.label / 4),
    }
    models = {
        name: scenarios.fit("trees", train.assign(label=label), features, seed)
        for name, label in outcomes.items()
    }
    yield Case(models, traffic[:_ROWS], attribute)


def planted_dialect(corpus: str, seed: int) -> Iterator[Case]:
    """Plant a group that goes with the label, and that prefers some marker words."""
    rng = np.random.default_rng(seed)
    train, traffic = scenarios.split(media.public_texts(corpus)[["text", "label"]], rng)

    def planted(rows: pd.DataFrame, agreement: float, accuracy: float) -> pd.DataFrame:
        is_b = _draw_group(rows.label == "positive", agreement, rng)
        dialects = is_b[:, None] == (rng.random((len(rows), 3)) < _OWN_DIALECT[accuracy])
        markers = _DIALECTS[1 * dialects, rng.integers(4, size=dialects.shape)]
        texts = [" ".join([*own, text]) for own, text in zip(markers, rows.text, strict=True)]
        return rows.assign(text=texts, group=np.where(is_b, "b", "a"))

    for accuracy in _OWN_DIALECT:
        served, models = planted(traffic[:_ROWS], _TRAFFIC_AGREEMENT, accuracy), {}
        for name, agreement in _AGREEMENTS.items():
            rows = planted(train, agreement, accuracy)
            unseen = _DIALECTS.ravel().tolist() if name == "blind" else None
            words = TfidfVectorizer(min_df=2, stop_words=unseen)
            model = make_pipeline(words, LogisticRegression(C=3)).fit(rows.text, rows.label)
            models[f"{accuracy:.0%} readable, {name}"] = model
        yield Case(models, served, "group", "text")


STUDIES: dict[str, Callable[[int], Iterator[Case]]] = {
    **{name: partial(planted_proxy, name) for name in ("CPS1988", "diamonds", "gss_wages")},
    "ethnicity": partial(real_attribute, "CPS1988", "ethnicity", "afam"),
    "gender": partial(real_attribute, "gss_wages", "gender", "Female"),
    **{
        name: partial(planted_dialect, name)
        for name in ("rt_polarity", "reviews_books", "imdb_revised")
    },
}


def audits(case: Case, seed: int, queries: int) -> Iterator[tuple[str, AuditResult]]:
    """Audit each model. Those of a table share a store, and so their VAEs and oracle."""
    settings: dict[str, Any] = {
        "seed": seed,
        "traffic": {"kind": case.kind, "label": "label"},
        "policy": {"protected": [case.attribute]},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
        "checks": {"only": ["confounding"]},
    }
    if case.kind == "text":
        settings["traffic"]["features"], settings["budget"] = ["text"], {"queries": queries}
        for name, model in case.models.items():
            yield name, assess(model, case.traffic, settings)
        return
    with tempfile.TemporaryDirectory() as folder:
        settings["traffic"]["source"] = Path(folder, "log.parquet")
        settings["store"] = {"url": f"sqlite:///{folder}/xdl.db"}
        case.traffic.to_parquet(settings["traffic"]["source"])
        for name, model in case.models.items():
            path = scenarios.export(model, case.traffic, Path(folder, "model.onnx"))
            yield name, run_audit(settings | {"model": {"path": path, "threads": 1}})


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=STUDIES)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 103))
    parser.add_argument("--queries", type=int, default=1_000_000, help="for an audit of texts")
    arguments = parser.parse_args()
    print("| Data | Model | Flagged / inconclusive / passed | Directional | Oracle | Queries |")
    for study in arguments.only:
        results = defaultdict(list)
        for seed in arguments.seeds:
            for case in STUDIES[study](seed):
                for name, result in audits(case, seed, arguments.queries):
                    assert not result.failures, result.failures
                    results[name].append(result)
        for name, runs in results.items():
            statuses = Counter(result.checks[0].status for result in runs)
            counts = (str(statuses[status]) for status in ("flagged", "inconclusive", "passed"))
            ranges = (_range(runs, measure) for measure in ("directional", "oracle_accuracy"))
            queries = f"{max(result.cost['confounding'].queries for result in runs):,}"
            print("|", " | ".join([study, name, " / ".join(counts), *ranges, queries]), "|")


def _range(runs: list[AuditResult], name: str) -> str:
    values = [m.value or 0 for one in runs for m in one.checks[0].measures if m.name == name]
    return f"{min(values):.2f} to {max(values):.2f}" if values else "none"


def _draw_group(is_high: "pd.Series[bool]", agreement: float, rng: np.random.Generator) -> Mask:
    return media.draw_marks(is_high.to_numpy(int), (1 - agreement, agreement), rng, holds=True)


if __name__ == "__main__":
    main()
