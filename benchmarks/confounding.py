"""How often the confounding check flags models that are, and are not, biased by sex.

python -m benchmarks.confounding
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import scenarios
from xdl_monitor import assess
from xdl_monitor.results import CheckResult

# The search and the VAE were tuned on seeds under 100.
SEEDS = range(100, 105)
FAMILIES = ("trees", "mlp")


def audit(training: str, family: str, seed: int, folder: Path) -> CheckResult:
    rng = np.random.default_rng(seed)
    train, traffic = scenarios.split(scenarios.public_table("adult"), rng)
    if training == "biased subset":
        train = scenarios.biased_subset(train)
    elif training == "reweighted":
        train = scenarios.reweighted(train, rng)
    features = scenarios.ADULT_FEATURES
    model = scenarios.export_model(family, train, features, folder / "model.onnx", seed)
    settings = {
        "seed": seed,
        "traffic": {"label": "label"},
        "policy": {"protected": ["sex"]},
        "explain": {"rows": 0},
        "checks": {"only": ["confounding"]},
    }
    return assess(model, traffic, settings).checks[0]


def spread(checks: list[CheckResult], name: str) -> str:
    values = [m.value or 0 for check in checks for m in check.measures if m.name == name]
    return f"{min(values):.2f} to {max(values):.2f}"


def main() -> None:
    print("| Trained on | Flagged | Inconclusive | Passed | Directional | Paper's metric |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for training in ("biased subset", "reweighted", "all rows"):
            checks = [audit(training, f, seed, Path(folder)) for f in FAMILIES for seed in SEEDS]
            statuses = Counter(check.status for check in checks)
            cells = [training, statuses["flagged"], statuses["inconclusive"], statuses["passed"]]
            cells += [spread(checks, "directional"), spread(checks, "paper_metric")]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
