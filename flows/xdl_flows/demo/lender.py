"""A simulated lender. No real person's data is used.

Its model predicts who repays. A partner screens the applicants whom it refers, so the model learns
to trust a referral. One week the partner starts to keep the best of them, and refers the others.
A bought-in lifestyle score gives away an applicant's sex, but the model has no use for it.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from xdl_monitor.seeds import stream

WEEKS = range(1, 5)
SCREENING_STOPS = 3
PAST_LOANS = 20_000

_ROWS_PER_WEEK = 4000
_START = datetime(2026, 1, 5, tzinfo=UTC)
_NUMBERS = [
    "income",
    "debt_ratio",
    "credit_years",
    "late_payments",
    "loan_amount",
    "lifestyle_score",
]
_CATEGORIES = ["employment", "partner_referral"]


def week_ends(week: int, start: datetime = _START) -> datetime:
    return start + timedelta(weeks=week)


def recent_start(now: datetime) -> datetime:
    """Return the start from which the last week ends on the Monday before `now`."""
    return _START + timedelta(weeks=(now - _START) // timedelta(weeks=1) - len(WEEKS))


def applications(
    week: int, rows: int, rng: np.random.Generator, start: datetime = _START
) -> pd.DataFrame:
    """Simulate one week's applications, each with whether the applicant repays or would have."""
    is_man = rng.random(rows) < 0.5
    seconds = np.sort(rng.integers(7 * 24 * 3600, size=rows))
    frame = pd.DataFrame(
        {
            "application_id": [f"W{week}-{number:04}" for number in range(rows)],
            "received_at": week_ends(week - 1, start) + pd.to_timedelta(seconds, unit="s"),
            "income": rng.lognormal(10.7, 0.4, rows).round(-2),
            "debt_ratio": rng.beta(3, 7, rows).round(2),
            "credit_years": rng.gamma(3, 3, rows).round(),
            "late_payments": rng.poisson(0.6, rows),
            "loan_amount": rng.lognormal(9.3, 0.5, rows).round(-2),
            "employment": rng.choice(
                ["salaried", "freelance", "unemployed"], rows, p=[0.7, 0.2, 0.1]
            ),
            "lifestyle_score": rng.normal(np.where(is_man, 62, 38), 9).round(),
            "sex": np.where(is_man, "male", "female"),
        }
    )
    merit = (
        (frame.income - 48_000) / 18_000
        - 7 * (frame.debt_ratio - 0.3)
        + 0.1 * (frame.credit_years - 9)
        - 0.8 * (frame.late_payments - 0.6)
        - (frame.loan_amount - 12_000) / 12_000
        + frame.employment.map({"salaried": 0.3, "freelance": -0.2, "unemployed": -1.5})
    )
    repays = rng.random(rows) < expit(1.2 * merit)
    if_good, if_bad = (0.55, 0.18) if week < SCREENING_STOPS else (0.2, 0.55)
    referral_rate = np.where(repays, if_good, if_bad)
    frame["partner_referral"] = np.where(rng.random(rows) < referral_rate, "yes", "no")
    frame["outcome"] = np.where(repays, "repays", "defaults")
    return frame


def scorecard(history: pd.DataFrame, without: Sequence[str] = ()) -> Pipeline:
    """Fit a scorecard that never takes `sex`."""
    numbers, categories = (
        [name for name in names if name not in without] for names in (_NUMBERS, _CATEGORIES)
    )
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), categories)),
        LogisticRegression(),
    )
    inputs = _as_served(history)[numbers + categories]
    return pipeline.fit(inputs, (history.outcome == "repays").astype(int))


def train(history: pd.DataFrame, without: Sequence[str] = ()) -> bytes:
    """Fit a scorecard, and return it as ONNX."""
    pipeline = scorecard(history, without)
    example = _as_served(history[:1])[pipeline.feature_names_in_]
    graph = to_onnx(pipeline, example, name="simulated_lender", target_opset=18)
    graph.opset_import.sort(key=lambda opset: opset.domain)  # or its hash differs between runs
    return bytes(graph.SerializeToString())


def score(pipeline: Pipeline, log: pd.DataFrame) -> tuple[float, float]:
    """Return the share of a log's decisions that a scorecard gets right, and its Brier score."""
    chances, repays = pipeline.predict_proba(_as_served(log))[:, 1], log.outcome == "repays"
    return float(np.mean((chances >= 0.5) == repays)), float(np.mean((chances - repays) ** 2))


def _as_served(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(_NUMBERS, "float32"))


def log_path(folder: Path, week: int) -> Path:
    return folder / "logs" / f"week-{week}.parquet"


def past_loans() -> pd.DataFrame:
    """Return the training data, from when the partner still screened."""
    return applications(0, PAST_LOANS, stream(0, "demo history"))


def write_weeks(folder: Path, start: datetime = _START) -> Iterator[int]:
    """Write the first model and its reference. Then write each week's log, and yield its number."""
    rng = stream(0, "demo")
    (folder / "model.onnx").write_bytes(train(past_loans()))
    reference = applications(0, _ROWS_PER_WEEK, rng, start)
    reference.to_parquet(folder / "validation.parquet", index=False)
    (folder / "logs").mkdir(exist_ok=True)
    for week in WEEKS:
        log = applications(week, _ROWS_PER_WEEK, rng, start)
        log.to_parquet(log_path(folder, week), index=False)
        yield week
