"""Plants faults in windows of texts and images, and runs the inputs check on those and sound ones.

Each seed splits a data set's rows between the baseline and the windows, which are drawn with
replacement. The baseline is a reference of 1,000 rows, or four earlier windows.
"""

import argparse
import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import Any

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
    for row, cell in enumerate(cells):
        if altered < share * len(cells):
            broken[row] = fault.change(cell, rng)
            altered += broken[row] != cell
    return broken if altered >= _MIN_ALTERED * len(cells) else None


def _trials(corpus: Corpus, seed: int, size: int) -> Iterator[Row]:
    rng = np.random.default_rng([seed, size])
    is_early = rng.random(len(corpus.cells)) < 0.5

    def draw(weights: Any, count: int = size) -> list[Any]:
        rows = rng.choice(len(weights), count, p=weights / weights.sum())
        return [corpus.cells[row] for row in rows]

    reference = _cohort(corpus, draw(is_early, _REFERENCE_ROWS))
    audits = [_check(_cohort(corpus, draw(is_early))).profile for _ in range(EARLY_AUDITS)]
    given = {"reference": ([_check(reference).profile], reference), "audits": (audits, None)}

    def judged(cells: Sequence[Any], baselines: Sequence[str], title: str = "") -> Iterator[Row]:
        traffic = _cohort(corpus, cells)
        for baseline in baselines:
            flags = _check(traffic, *given[baseline]).flags
            said = flags[0].summary if flags else ""
            is_named = bool(flags and re.search(title, said.split(". ")[0]))
            is_warned = any(flag.severity != "info" for flag in flags)
            yield {
                "size": size,
                "baseline": baseline,
                "hit": is_named if title else is_warned,
                "said": said,
            }

    # Large windows are slow, so each of those gets one baseline and one share, in turn.
    is_small, turns = size == min(_SIZES), list(product(_SHARES, _BASELINES))
    for turn, (name, fault) in enumerate(corpus.faults.items(), seed):
        share, baseline = turns[turn % len(turns)]
        for part in _SHARES if is_small else [share]:
            if cells := _planted(draw(~is_early), fault, part, int(rng.integers(2**31))):
                for row in judged(cells, _BASELINES if is_small else [baseline], fault.title):
                    yield {"change": name, "share": part, **row}
    for _ in range(3 if is_small else 1):
        windows = {name: draw(~is_early * weigh(rng)) for name, weigh in corpus.ordinary.items()}
        if corpus.others:
            windows["Another category"] = [
                corpus.others[row] for row in rng.choice(len(corpus.others), size)
            ]
        for turn, (name, cells) in enumerate(windows.items(), seed):
            for row in judged(cells, _BASELINES if is_small else [_BASELINES[turn % 2]]):
                yield {"change": name, "share": 0.0, **row}


def _of_data_set(name: str, arguments: argparse.Namespace) -> list[Row]:
    is_image = name.startswith(_IMAGES)
    languages = _TUNING_LANGUAGES if arguments.tuning else _HELD_OUT_LANGUAGES
    corpus = image_corpus(name) if is_image else text_corpus(name, languages)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    runs = [*product(seeds, _SIZES[:1]), *product(seeds[: arguments.large_seeds], _SIZES[1:])]
    return [
        {"data": name, "kind": "Images" if is_image else "Texts", **row}
        for seed, size in runs
        for row in _trials(corpus, seed, size)
    ]


def _table(trials: pd.DataFrame) -> Iterator[Row]:
    def tally(rows: pd.DataFrame) -> str:
        return f"{rows.hit.sum()} of {len(rows)}"

    for kind, of_kind in trials.groupby("kind", sort=False):
        for change, rows in [*of_kind.groupby("change", sort=False), ("All", of_kind)]:
            yield {
                "Input": kind,
                "Change": change,
                "All": f"{rows.hit.mean():.1%}",
                **{f"{size:,} rows": tally(rows[rows["size"] == size]) for size in _SIZES},
                **{f"From {name}": tally(rows[rows.baseline == name]) for name in _BASELINES},
                **{
                    f"In {s:.0%}": tally(rows[rows.share == s]) for s in _SHARES if rows.share.any()
                },
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="Use the data that it was tuned on.")
    parser.add_argument("--only", nargs="+", help="The data sets.")
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=3)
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
        print_table("Errors and needless notes", trials[is_error].to_dict("records"))


if __name__ == "__main__":
    main()
