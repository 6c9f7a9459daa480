"""For each data set: traffic with an attribute, and models with more or less bias against it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import media, scenarios
from xdl_monitor.data.sample import Ints, Mask

BIASED, BLIND, UNUSED, REWEIGHTED = "biased", "blind", "recoverable but unused", "reweighted"
TRAFFIC_AGREEMENT = 0.9
# Tables have little else to go on, so a weak agreement is enough to bias their models.
_PROXIES = {UNUSED: 0.5, "55%": 0.55, "60%": 0.6, "70%": 0.7, BIASED: 0.95}
_DROPPED = {REWEIGHTED: 0, "50%": 0.5, "75%": 0.75, "90%": 0.9}


@dataclass(frozen=True)
class Study:
    """Traffic with a protected attribute, and the models to audit on it.

    `steps` names some of the models, in order of rising bias.
    """

    traffic: pd.DataFrame
    attribute: str
    models: Mapping[str, Path]
    steps: tuple[str, ...]


def adult(family: str, seed: int, folder: Path) -> Study:
    """Bias Adult by steps, dropping ever more men of low income and women of high income."""
    rng = np.random.default_rng(seed)
    train, traffic = scenarios.split(scenarios.public_table("adult"), rng)
    fair = scenarios.reweighted_rows(train, rng)
    fits_stereotype = (fair.label == ">50K") == (fair.sex == "Male")
    draws = rng.random(len(fair))
    rows = {name: fair[fits_stereotype | (draws >= share)] for name, share in _DROPPED.items()}
    rows |= {BIASED: scenarios.biased_subset(train), "all rows": train}
    models = {
        name: scenarios.export_model(
            family, subset, scenarios.ADULT_FEATURES, folder / f"{number}.onnx", seed
        )
        for number, (name, subset) in enumerate(rows.items())
    }
    return Study(traffic[:6250], "sex", models, (*_DROPPED, BIASED))


def rcdv(family: str, seed: int, folder: Path) -> Study:
    """Plant an attribute that agrees with the label at a set rate, and a noisy proxy of it."""
    rng = np.random.default_rng(seed)
    train, traffic = scenarios.split(scenarios.public_table("rcdv"), rng)

    def with_attribute(rows: pd.DataFrame, agreement: float) -> pd.DataFrame:
        is_b = draw_attribute((rows.label == "rearrested").to_numpy(int), agreement, rng)
        proxy = (is_b + rng.normal(0, 0.25, len(rows))).round(2)
        return rows.assign(group=np.where(is_b, "b", "a"), proxy=proxy)

    features, models = [*scenarios.HONEST_FEATURES["rcdv"], "proxy"], {}
    for number, (name, agreement) in enumerate((_PROXIES | {BLIND: 0.9}).items()):
        rows = with_attribute(train, agreement)
        pipeline = scenarios.fit(family, rows, features, seed, ignoring=["proxy"] * (name == BLIND))
        models[name] = scenarios.export(pipeline, rows, folder / f"{number}.onnx")
    return Study(with_attribute(traffic, TRAFFIC_AGREEMENT), "group", models, tuple(_PROXIES))


def draw_attribute(labels: Ints, agreement: float, rng: np.random.Generator) -> Mask:
    return media.draw_marks(labels, (1 - agreement, agreement), rng, holds=True)


STUDIES: dict[str, Callable[[str, int, Path], Study]] = {
    "adult": adult,
    "rcdv": rcdv,
}
