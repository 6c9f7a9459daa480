"""Audits a study's models with one seed. They share a store, and so their VAEs and oracle."""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import scenarios
from benchmarks.confounding.studies import BIASED, STUDIES, Study
from xdl_monitor import AuditResult, assess, run_audit

_START = datetime(2026, 1, 1, tzinfo=UTC)
_FAMILIES = ("trees", "network")


@dataclass(frozen=True)
class Run:
    """The audits of one seed.

    `audits` has each model's audit of one window. `first` is the biased model's audit of a day
    earlier, which fits the VAEs and the oracle.
    """

    study: str
    family: str
    steps: tuple[str, ...]
    first: AuditResult
    audits: dict[str, AuditResult]


def run_study(name: str, seed: int) -> Run:
    family = _FAMILIES[seed % 2]
    with tempfile.TemporaryDirectory() as location:
        folder = Path(location)
        study = STUDIES[name](family.replace("network", "mlp"), seed, folder)
        # Five days of traffic and a window of four, so a quarter of the second one's rows are new.
        days = np.arange(len(study.traffic)) * 5 / len(study.traffic)
        log = study.traffic.assign(time=_START + pd.to_timedelta(days, "D"))
        log.to_parquet(folder / "log.parquet")
        first = _audit(study, BIASED, seed, folder, day=4)
        order = sorted(study.models, key=lambda model: model != BIASED)
        audits = {model: _audit(study, model, seed, folder, day=5) for model in order}
    return Run(name, family, study.steps, first, audits)


def recalibration(seed: int) -> AuditResult:
    """Measure the oracle's error rates on all of Adult, before and after recalibration.

    No oracle reaches the accuracy asked for, so the check stops before it searches for exemplars.
    """
    table = scenarios.public_table("adult").sample(frac=1, random_state=seed)
    options = {"recalibrate": True, "min_oracle_accuracy": 0.99}
    settings = {
        "seed": seed,
        "model": {"classes": ["<=50K", ">50K"]},
        "traffic": {"features": scenarios.ADULT_FEATURES, "label": "label", "sample": len(table)},
        "policy": {"protected": ["sex"]},
        "explain": {"rows": 0},
        "checks": {"only": ["confounding"], "confounding": options},
    }
    return assess(lambda rows: np.eye(2)[1 * (rows.age > 40)], table, settings)


def _audit(study: Study, model: str, seed: int, folder: Path, day: int) -> AuditResult:
    traffic = {"source": folder / "log.parquet", "label": "label", "time": "time", "window": "4d"}
    settings: dict[str, Any] = {
        "seed": seed,
        "model": {"path": study.models[model], "threads": 1},
        "traffic": traffic,
        "policy": {"protected": [study.attribute]},
        "explain": {"rows": 0},
        "checks": {"only": ["confounding"]},
        "store": {"url": f"sqlite:///{folder}/xdl.db"},
    }
    result = run_audit(settings, until=_START + timedelta(days=day))
    assert not result.failures, result.failures
    return AuditResult.model_validate_json(result.model_dump_json())  # without its artefacts
