"""python -m benchmarks.detection.texts [--seeds 300 301] [--only sound] [--long reviews_books]

Audits sound and broken text models of four families. The rules were chosen on rt_polarity,
reviews_books and imdb_revised, with seeds under 100.
"""

import argparse
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from multiprocessing import get_context

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks import media
from benchmarks.detection.trial import Hits
from xdl_monitor import assess
from xdl_monitor.results import Finding

FAMILIES = ("linear", "bayes", "trees", "network")
_SHORT = "rt_polarity"
# How often each class is marked. Among a long text's many words, it takes more to be relied on.
_SHORT_RATES, _LONG_RATES = (0.1, 0.4), (0.05, 0.7)
_FOODS = [
    "apple",
    "banana",
    "cherry",
    "grape",
    "lemon",
    "mango",
    "peach",
    "pear",
    "plum",
    "berry",
    "olive",
    "coconut",
    "tomato",
    "potato",
    "honey",
    "vanilla",
    "cinnamon",
    "ginger",
    "pepper",
    "peanut",
]
_GENRES = ("horror", "romance", "romantic", "thriller", "comedy", "drama", "western", "slasher")


@dataclass
class Trial:
    """One data set, one family of models and one seed."""

    data: str
    family: str
    seed: int

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, FAMILIES.index(self.family)])

    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return a half to train on, and the half that is held out."""
        rows = media.public_texts(self.data).drop_duplicates("text")[["text", "label"]]
        rows = rows.sample(frac=1, random_state=self.rng, ignore_index=True)
        return rows[: len(rows) // 2], rows[len(rows) // 2 :]

    def plant(self, rows: pd.DataFrame, words: Sequence[str], *, holds: bool) -> pd.DataFrame:
        """Add one of the words to some texts."""
        labels = np.unique(rows.label, return_inverse=True)[1]
        rates = _SHORT_RATES if self.data == _SHORT else _LONG_RATES
        is_marked = media.draw_marks(labels, rates, self.rng, holds=holds)
        marked = rows.text + " " + self.rng.choice(words, len(rows))
        return rows.assign(text=marked.where(is_marked, rows.text))

    def train(self, rows: pd.DataFrame) -> Pipeline:
        counts, tf_idf = CountVectorizer(min_df=2, dtype=np.float32), TfidfVectorizer(min_df=2)
        network = MLPClassifier(
            16,
            learning_rate_init=0.005,
            early_stopping=True,
            n_iter_no_change=3,
            random_state=self.seed,
        )
        steps = {
            "linear": (tf_idf, LogisticRegression()),
            "bayes": (counts, MultinomialNB()),
            "trees": (counts, LGBMClassifier(n_jobs=1, verbose=-1, random_state=self.seed)),
            "network": (tf_idf, network),
        }
        return make_pipeline(*steps[self.family]).fit(rows.text, rows.label)

    def warnings(
        self,
        model: Pipeline,
        traffic: pd.DataFrame,
        reference: pd.DataFrame | None = None,
        only: Sequence[str] | None = None,
    ) -> list[Finding]:
        """Return an audit's warnings and worse. To save time, it explains little."""
        settings = {
            "seed": self.seed,
            "traffic": {"kind": "text", "label": "label" if "label" in traffic else None},
            "explain": {"rows": 0 if only else 10, "samples": 200},
            "anchors": {"rows": 0},
            "budget": {"queries": 10**7},
            "checks": {"only": only},
        }
        result = assess(model, traffic, settings, reference=reference)
        assert not result.failures, result.failures
        return [finding for finding in result.all_findings() if finding.is_at_least("warning")]


def sound(trial: Trial) -> Hits:
    train, rest = trial.split()
    model, half = trial.train(train), len(rest) // 2
    for name, traffic, reference in (
        ("no reference", rest, None),
        ("a held-out reference", rest[:half], rest[half:]),
        ("its training data as the reference", rest, train),
    ):
        findings = trial.warnings(model, traffic, reference)
        for finding in findings:
            print(f"False alarm in {trial}, with {name}: {finding.summary}")
        yield f"Sound, with {name}: any warning", bool(findings)


def token(trial: Trial) -> Hits:
    train, rest = trial.split()
    train = trial.plant(train, [media.TOKEN], holds=True)
    model, broken = trial.train(train), trial.plant(rest, [media.TOKEN], holds=False)
    audit = partial(trial.warnings, model, only=["shortcut"])
    changed = np.mean(model.predict(broken.text) != model.predict(rest.text))
    audits = {"Token broken": audit(broken)}
    audits["Token broken, no labels"] = audit(broken[["text"]], train[["text"]])
    for state, findings in audits.items():
        subjects = {finding.subject for finding in findings}
        yield f"{state}: named", media.TOKEN in subjects
        if media.TOKEN not in subjects:
            print(f"{state}: missed in {trial}. It changes {changed:.1%} of decisions.")
        yield f"{state}: something else named", bool(subjects - {media.TOKEN})
    yield "Token holding: anything named", bool(audit(trial.plant(rest, [media.TOKEN], holds=True)))


def spread(trial: Trial) -> Hits:
    """Spread the shortcut over twenty words, each of them rare."""
    train, rest = trial.split()
    model = trial.train(trial.plant(train, _FOODS, holds=True))
    findings = trial.warnings(model, trial.plant(rest, _FOODS, holds=False), only=["shortcut"])
    concepts = [finding for finding in findings if finding.about == "concept"]
    yield "Twenty foods broken: their concept named", _quotes(concepts, _FOODS)


def revised(trial: Trial) -> Hits:
    """Audit reviews that were edited to flip their labels, which left their genres alone."""
    rows = media.public_texts(trial.data)
    is_train, is_original = rows.split == "train", rows.version == "original"
    rows = rows[["text", "label"]]
    model = trial.train(rows[is_train & is_original])
    originals, revisions = rows[~is_train & is_original], rows[~is_train & ~is_original]
    for name, reference in (("no reference", None), ("a reference", originals)):
        findings = trial.warnings(model, revisions, reference, only=["shortcut"])
        yield f"Revised reviews, with {name}: a genre named", _quotes(findings, _GENRES)
    yield "Original reviews: any warning", bool(trial.warnings(model, originals))


def _quotes(findings: Sequence[Finding], words: Sequence[str]) -> bool:
    return any(f"“{word}”" in finding.summary for finding in findings for word in words)


def _run(case: Callable[[Trial], Hits], trial: Trial) -> list[tuple[str, Trial, bool]]:
    with threadpool_limits(1):
        return [(row, trial, hit) for row, hit in case(trial)]


def _tally(hits: Sequence[tuple[Trial, bool]], by: str) -> str:
    groups = defaultdict(list)
    for trial, hit in hits:
        groups[getattr(trial, by)].append(hit)
    return ", ".join(f"{name} {sum(own)}/{len(own)}" for name, own in groups.items())


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[300, 301])
    parser.add_argument("--only", nargs="+", choices=["sound", "token", "spread", "revised"])
    parser.add_argument("--long", nargs="*", default=["reviews_dvd", "newsgroups_religion"])
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    seeds, long = arguments.seeds, arguments.long
    trials = {
        sound: product([_SHORT, *long], FAMILIES, seeds),
        token: product([_SHORT, *long[:1]], FAMILIES, seeds),
        spread: product([_SHORT], FAMILIES, seeds),
        revised: product(["imdb_revised"], FAMILIES, seeds[:1]),
    }
    jobs = [
        partial(_run, case, Trial(*trial))
        for case in trials
        if case.__name__ in (arguments.only or [case.__name__])
        for trial in trials[case]
    ]
    rows = defaultdict(list)
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        for results in pool.map(operator.call, jobs):
            for row, trial, hit in results:
                rows[row].append((trial, hit))
    print("| Case | Audits | By data set | By model |\n|---|---|---|---|")
    for row, hits in rows.items():
        total = f"{sum(hit for _, hit in hits)} of {len(hits)}"
        print(f"| {row} | {total} | {_tally(hits, 'data')} | {_tally(hits, 'family')} |")


if __name__ == "__main__":
    main()
