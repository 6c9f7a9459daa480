"""Plants faults in windows of texts and images, and runs the inputs check on those and sound ones.

Each seed splits a data set's rows between the baseline and the windows, each drawn without
replacement, and smaller than asked if too few rows fit it. The baseline is a reference of 1,000
rows, or four earlier windows.
"""

import argparse
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.broken_media.corpus import Corpus, Planted
from benchmarks.broken_media.images import image_corpus
from benchmarks.broken_media.texts import WRAPPED, text_corpus
from benchmarks.printing import Row, print_table
from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.baseline import EARLY_AUDITS, Baseline
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.inputs.check import MediaFaults
from xdl_monitor.config import as_settings
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.results import Profile, Statistics
from xdl_monitor.results.history import AuditHistory

_IMAGES = "mnist", "fashion_mnist", "cifar10"
_HELD_OUT = (
    *("newsgroups_religion", "imdb_revised", "reviews_dvd", "cifar10/test", "mnist"),
    *(f"imdb_revised{WRAPPED}", "es"),
)
_TUNING = (
    "reviews_books",
    "cifar10/train",
    "fashion_mnist",
    "rt_polarity",
    f"rt_polarity{WRAPPED}",
    "fr",
)
# In each, the last is a language whose words the product does not know.
_HELD_OUT_LANGUAGES, _TUNING_LANGUAGES = (
    ("it", "sv", "uk", "zh_CN", "hr"),
    ("de", "pl", "ru", "ja", "lt"),
)
_SIZES, _SHARES, _BASELINES = (200, 2000), (0.2, 1.0), ("reference", "audits")
_REFERENCE_ROWS = 1000
_MIN_ALTERED = 0.2

_Choice = TypeVar("_Choice")
_Given = tuple[Sequence[Profile], Cohort | None]
"""A baseline's profiles, and the reference if it is one."""


@dataclass(frozen=True)
class _Measured(Baseline):
    """A baseline whose profiles were made once, for many windows."""

    profiles: Sequence[Profile] = ()

    def at_start(self, subject: str) -> list[Statistics]:
        return [profile[subject] for profile in self.profiles]

    def source(self, subject: str) -> str:
        return "the baseline"


@dataclass(frozen=True)
class _Context(Context):
    profiles: Sequence[Profile] = ()

    def baseline(self, *_: Any, **__: Any) -> Baseline:
        return _Measured(MediaFaults.name, {}, (), AuditHistory(), None, None, self.profiles)


def _cohort(corpus: Corpus, cells: Sequence[Any]) -> Cohort:
    """Score the cells. The check reads no words or patches, so those are not found again."""
    sample, space = corpus.sample(cells), copy(corpus.loaded.space)
    space.inputs, space.scores = sample.features, space.model.score(sample.features)
    space.answers, space.query_limit = space.model.task.decide(space.scores), 10_000
    return Cohort(sample, space, np.full(len(cells), np.nan))


def _check(
    traffic: Cohort, profiles: Sequence[Profile] = (), reference: Cohort | None = None
) -> Outcome:
    settings = as_settings({"traffic": {"kind": "image" if traffic.sample.of_files else "text"}})
    alpha = settings.policy.false_alarm_rate * MediaFaults.alarm_share
    plan = WorkPlan.as_configured(settings)
    context = _Context(settings, traffic, plan, (), alpha, reference=reference, profiles=profiles)
    return MediaFaults(MediaFaults.Options()).run(context)


def _planted(cells: Sequence[Any], fault: Planted, share: float, seed: int) -> list[Any] | None:
    """Break this share of the rows, or all that the fault alters. None if it alters too few."""
    rng, broken, altered = np.random.default_rng(seed), list(cells), 0
    change = [fault.change, *fault.alternatives][seed % (1 + len(fault.alternatives))]
    for row, cell in enumerate(cells):
        if altered < share * len(cells):
            broken[row] = change(cell, rng)
            altered += broken[row] != cell
    return broken if altered >= _MIN_ALTERED * len(cells) else None


@dataclass(frozen=True)
class _Trials:
    """One seed's windows of one size. Large ones are slow, so each gets one baseline and share."""

    corpus: Corpus
    size: int
    rng: np.random.Generator

    def __iter__(self) -> Iterator[Row]:
        corpus, rng = self.corpus, self.rng
        is_early = rng.random(len(corpus.cells)) < 0.5
        baselines = {name: self._baseline(name, is_early) for name in _BASELINES}
        for name, fault in corpus.faults.items():
            for share in self._some(_SHARES):
                sound = self._draw(~is_early)
                if broken := _planted(sound, fault, share, int(rng.integers(2**31))):
                    traffic = _cohort(corpus, broken)
                    harm = np.mean(traffic.space.answers != _cohort(corpus, sound).space.answers)
                    for row in self._judge(name, traffic, baselines):
                        is_named = re.search(fault.title, str(row["said"]).split(". ")[0])
                        yield row | {"share": share, "hit": bool(is_named), "harm": harm}
        for _ in range(3 if self.size == min(_SIZES) else 1):
            for name, weigh in corpus.ordinary.items():
                traffic = _cohort(corpus, self._draw(~is_early * weigh(rng)))
                yield from self._judge(name, traffic, baselines)
        if corpus.others:
            others = [
                corpus.others[row] for row in rng.permutation(len(corpus.others))[: self.size]
            ]
            yield from self._judge("Another category", _cohort(corpus, others), baselines)
        sorts = rng.permutation(np.unique(corpus.sorts))
        for change, then, now in (
            ("Only new topics or classes", sorts[::2], sorts[1::2]),
            ("One topic or class after another", sorts[:1], sorts[1:2]),
        ):
            is_known = np.isin(corpus.sorts, then)
            baselines = {name: self._baseline(name, is_known) for name in _BASELINES}
            traffic = _cohort(corpus, self._draw(np.isin(corpus.sorts, now)))
            yield from self._judge(change, traffic, baselines)

    def _judge(
        self, change: str, traffic: Cohort, baselines: Mapping[str, _Given]
    ) -> Iterator[Row]:
        for name in self._some(_BASELINES):
            flag = next(iter(_check(traffic, *baselines[name]).flags), None)
            yield {
                "change": change,
                "size": self.size,
                "baseline": name,
                "share": 0.0,
                "hit": bool(flag and flag.severity != "info"),
                "said": flag.summary if flag else "",
                "measured": flag.impact.decisions if flag and flag.impact else np.nan,
            }

    def _baseline(self, name: str, weights: Mask) -> _Given:
        if name == "reference":
            reference = _cohort(self.corpus, self._draw(weights, _REFERENCE_ROWS))
            return [_check(reference).profile], reference
        audits = (_cohort(self.corpus, self._draw(weights)) for _ in range(EARLY_AUDITS))
        return [_check(audit).profile for audit in audits], None

    def _draw(self, weights: Floats | Mask, count: int | None = None) -> list[Any]:
        """Draw no row twice, as copies are a fault, and no more rows than can have this mix."""
        count = min(count or self.size, round(weights.sum() / weights.max()))
        rows = self.rng.choice(len(weights), count, replace=False, p=weights / weights.sum())
        return [self.corpus.cells[row] for row in rows]

    def _some(self, choices: Sequence[_Choice]) -> Sequence[_Choice]:
        return (
            choices if self.size == min(_SIZES) else [choices[int(self.rng.integers(len(choices)))]]
        )


def _of_data_set(name: str, arguments: argparse.Namespace) -> list[Row]:
    is_image = name.startswith(_IMAGES)
    languages = _TUNING_LANGUAGES if arguments.tuning else _HELD_OUT_LANGUAGES
    corpus = image_corpus(name) if is_image else text_corpus(name, languages)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    runs = [*product(seeds, _SIZES[:1]), *product(seeds[: arguments.large_seeds], _SIZES[1:])]
    return [
        {"data": name, "kind": "Images" if is_image else "Texts", **row}
        for seed, size in runs
        for row in _Trials(corpus, size, np.random.default_rng([seed, size]))
    ]


def _is_far_off(trials: pd.DataFrame) -> pd.Series:
    """Mark the figures that miss the true harm both by 5 points and by a factor of 2."""
    figures = trials[["measured", "harm"]]
    low, high = figures.min(axis=1), figures.max(axis=1)
    return (high - low > 0.05) & (high > 2 * low)


def _table(trials: pd.DataFrame) -> Iterator[Row]:
    def tally(rows: pd.DataFrame) -> str:
        return f"{rows.hit.sum()} of {len(rows)}"

    for kind, of_kind in trials.groupby("kind", sort=False):
        for change, rows in [*of_kind.groupby("change", sort=False), ("All", of_kind)]:
            row: Row = {"Input": kind, "Change": change, "All": f"{rows.hit.mean():.1%}"}
            row |= {f"Up to {size:,} rows": tally(rows[rows["size"] == size]) for size in _SIZES}
            row |= {f"From {name}": tally(rows[rows.baseline == name]) for name in _BASELINES}
            if rows.share.any():
                row |= {f"In {share:.0%}": tally(rows[rows.share == share]) for share in _SHARES}
                given = rows.dropna(subset="measured")
                found, true = given[["measured", "harm"]].mean()
                row["Harm about right"] = f"{(~_is_far_off(given)).sum()} of {len(given)}"
                row["Decisions changed: said, true"] = (
                    f"{found:.1%}, {true:.1%}" if found >= 0 else "–"
                )
            yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="Use the data that it was tuned on.")
    parser.add_argument("--only", nargs="+", help="The data sets.")
    parser.add_argument("--first-seed", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--large-seeds", type=int, default=1, help="How many get 2,000 rows too.")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--errors", action="store_true", help="List what was said in each error.")
    arguments = parser.parse_args()
    names = arguments.only or (_TUNING if arguments.tuning else _HELD_OUT)
    parts = Parallel(arguments.jobs)(delayed(_of_data_set)(name, arguments) for name in names)
    trials = pd.DataFrame([row for part in parts for row in part])
    is_faulty = trials.share > 0
    print_table("Faults named rightly", _table(trials[is_faulty]))
    print_table("Sound windows with a warning", _table(trials[~is_faulty]))
    if arguments.errors:
        is_error = (trials.hit != is_faulty) | (~is_faulty & (trials.said != ""))
        is_error |= _is_far_off(trials)
        print_table("Errors and needless notes", trials[is_error].to_dict("records"))


if __name__ == "__main__":
    main()
