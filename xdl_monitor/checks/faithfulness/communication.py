"""The communication success rate (CSR) of the Explanation Game (Treviso and Martins, 2020).

An explainer, the sender, passes on a row's top parts as a message. A simple classifier, the
layperson, tries to guess the model's answer from the message alone.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import cast

import numpy as np
from sklearn import config_context
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.linear_model import LogisticRegression

from xdl_monitor.checks.context import Context
from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Line, Measure, SeriesEvidence
from xdl_monitor.results.wording import word_and_side
from xdl_monitor.seeds import stream
from xdl_monitor.stats.folds import FOLDS
from xdl_monitor.stats.intervals import mean_error, normal_interval

STOP_WORDS: frozenset[str] = ENGLISH_STOP_WORDS
CSR = (
    "Communication success rate: how well a simple classifier that sees only the top parts, with "
    "no sign and no stop word, guesses the model's answer on held-out rows (balanced accuracy). "
    "Low is bad."
)

RANDOM = "random"
"""The name of the baseline that chooses parts at random."""

_LENGTHS = (1, 2, 3, 5)
LONGEST_MESSAGE = max(_LENGTHS)
_MIN_ROWS_PER_CLASS = 10
_MAX_CLASSES = 10
_FEW_WORDS = 200


def communication(
    context: Context, rankings: Mapping[str, Sequence[Iterable[int]]]
) -> tuple[dict[str, list[Measure]], list[SeriesEvidence]]:
    """Measure how well each explainer's top parts let a layperson guess the model's answer.

    Parameters
    ----------
    context
        The context that the check was given.
    rankings
        By the explainer's name, a ranking of the parts of each of the sample's first rows. Rank by
        absolute weight: a ranking towards the answer would be a code for it.

    Returns
    -------
    measures : dict
        For each explainer and for "random", a `csr` measure for messages of 1, 2, 3 and 5 parts.
        The lists are empty unless at least two answers have 10 rows each.
    charts : list
        One chart of those measures, or none if there are none.

    Examples
    --------
    ```python
    rankings = {"lime": [list(local.weights) for local in context.local_models]}
    measures, charts = communication(context, rankings)
    ```
    """
    rows = min(map(len, rankings.values()))
    rng = stream(context.settings.seed, "faithfulness random")
    shuffled = [rng.permutation(context.space.parts(row)).tolist() for row in range(rows)]
    rates = {
        sender: _success_rates(context, sender, ranked[:rows])
        for sender, ranked in {**rankings, RANDOM: shuffled}.items()
    }
    return rates, _chart(rates, rows)


def _success_rates(
    context: Context, sender: str, rankings: Sequence[Iterable[int]]
) -> list[Measure]:
    space = context.space
    answers = space.groups[: len(rankings)]
    counts = np.bincount(answers)
    common = np.argsort(-counts, kind="stable")[:_MAX_CLASSES]
    common = common[counts[common] >= _MIN_ROWS_PER_CLASS]
    if len(common) < 2:
        return []
    rows = np.flatnonzero(np.isin(answers, common))
    messages = [_message(space, row, rankings[row]) for row in rows.tolist()]
    answers, clusters, measures = answers[rows], context.traffic.clusters[rows], []
    for length in _LENGTHS:
        credits = _guess_credits([message[:length] for message in messages], answers, clusters)
        value = float(credits.mean())
        residuals = credits - _class_means(answers, credits)
        low, high = normal_interval(value, mean_error(residuals, clusters), context.alpha)
        measures.append(
            Measure(
                name="csr",
                subject="model",
                qualifier=f"{sender}, top {length}",
                value=value,
                interval=(max(0, low), min(1, high)),
            )
        )
    return measures


def _chart(rates: dict[str, list[Measure]], rows: int) -> list[SeriesEvidence]:
    lines = [
        Line(name=sender, y=tuple(measure.value or 0 for measure in measures))
        for sender, measures in rates.items()
        if measures
    ]
    chart = SeriesEvidence(
        title="Do an explanation's top parts tell what the model answered?",
        note=f"A simple classifier guesses the answer from them alone, on {rows:,} rows. A useful "
        "explanation is well above the line for random parts.",
        x_label="Top parts shown",
        y_label="Share guessed right (balanced)",
        x=_LENGTHS,
        lines=tuple(lines),
    )
    return [chart] if lines else []


def bags_of_words(messages: Sequence[Iterable[str]]) -> Floats:
    """Return which words each message has, as a matrix that is sparse if the words are many."""
    # Every bag gets an empty word, so that there is one even if all messages are empty.
    counter = CountVectorizer(analyzer=lambda message: ["", *message], binary=True, dtype=float)
    bags = counter.fit_transform(messages)
    return cast("Floats", bags.toarray() if bags.shape[1] <= _FEW_WORDS else bags)


def layperson_guesses(train: Floats, answers: Ints, test: Floats) -> Ints:
    """Fit a linear layperson to the `train` bags of words, and return its guesses for `test`."""
    layperson = LogisticRegression(class_weight="balanced", solver="newton-cg")
    # On so few rows, scikit-learn's checks of its input take as long as the fit.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return np.asarray(layperson.fit(train, answers).predict(test))


def _message(space: Space, row: int, ranking: Iterable[int]) -> list[str]:
    """Describe the row's top parts, without their signs and without stop words."""
    weights = (space.weight(row, part, 0) for part in ranking)
    barred = STOP_WORDS if space.text(row) is not None else frozenset()
    conditions = (w.condition for w in weights if word_and_side(w.feature)[0] not in barred)
    return list(islice(conditions, LONGEST_MESSAGE))


def _guess_credits(messages: list[list[str]], answers: Ints, clusters: Ints) -> Floats:
    """Score each row's cross-validated guess, so that the mean score is the balanced accuracy."""
    guesses, folds = np.full(len(answers), -1), clusters % FOLDS
    bags = bags_of_words(messages)
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if len(set(answers[train])) > 1:
            guesses[test] = layperson_guesses(bags[train], answers[train], bags[test])
    shares = np.bincount(answers)[answers] / len(answers)
    return np.asarray((guesses == answers) / (shares * len(set(answers))))


def _class_means(answers: Ints, values: Floats) -> Floats:
    """Return, for each row, the mean of `values` over the rows with the same answer."""
    return np.asarray(np.bincount(answers, values)[answers] / np.bincount(answers)[answers])
