"""python -m benchmarks.picks [--seeds 300 301 302] [--data rt_polarity reviews_dvd]

Measures how far the picks of audits of texts agree between seeds. The seed draws the sample and
the perturbations. The first seed also splits the data and trains the model.
"""

import argparse
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from benchmarks.detection.texts import Trial
from benchmarks.speed.quality import stability
from xdl_monitor import AuditResult, assess

# Anchors and checks play no part in the picks, and would only take time.
_QUICK = {"anchors": {"rows": 0}, "checks": {"only": []}}


def _cases(
    train: pd.DataFrame, held_out: pd.DataFrame
) -> dict[str, tuple[pd.DataFrame, dict[str, Any]]]:
    """Return each case's window and settings. Half of the texts barely fill a default sample."""
    return {
        "Defaults": (pd.concat([train, held_out]), {}),
        "Half sampled": (held_out, _QUICK | {"traffic": {"sample": len(held_out) // 2}}),
        "An eighth sampled": (held_out, _QUICK | {"traffic": {"sample": len(held_out) // 8}}),
        "33,000 queries": (held_out, {"budget": {"queries": 33_000}, "checks": {"only": []}}),
    }


def _audit(
    model: Pipeline, window: pd.DataFrame, settings: dict[str, Any], seed: int
) -> AuditResult:
    traffic = {"kind": "text", **settings.get("traffic", {})}
    return assess(model, window[["text"]], settings | {"seed": seed, "traffic": traffic})


def _covered(result: AuditResult) -> dict[str, str]:
    weights = (weight for pick in result.picked_explanations() for weight in pick.weights)
    return {weight.feature: weight.concept or weight.feature for weight in weights}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[300, 301, 302])
    parser.add_argument("--data", nargs="+", default=["rt_polarity", "reviews_dvd"])
    arguments = parser.parse_args()
    columns = "Data set", "Case", "Window", "Sampled", "Picked from", "Features", "Mean", "Least"
    print(f"| {' | '.join(columns)} | By single words |\n" + "|---" * 9 + "|")
    for data in arguments.data:
        trial = Trial(data, "linear", arguments.seeds[0])
        train, held_out = trial.split()
        model = trial.train(train)
        for case, (window, settings) in _cases(train, held_out).items():
            results = [_audit(model, window, settings, seed) for seed in arguments.seeds]
            sampled, larger = results[0].sampled_ids, results[0].larger_ids
            counts = (f"{len(rows):,}" for rows in (window, sampled, larger or sampled))
            figures = (f"{figure:.2f}" for figure in stability([*map(_covered, results)]).values())
            print(f"| {' | '.join([data, case, *counts, *figures])} |", flush=True)


if __name__ == "__main__":
    main()
