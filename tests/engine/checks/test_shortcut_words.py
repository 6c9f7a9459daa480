"""The shortcut check on the words and concepts of texts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from tests.support.checks import flagged, run_check
from tests.support.models import counting
from xdl_monitor import assess
from xdl_monitor.checks.shortcut import Shortcut

COLOURS = "words like blue, purple and red"
WARM, COLD = ["red", "pink", "yellow", "crimson"], ["blue", "green", "purple", "violet"]
SOUND = {"good": 1.4, "poor": -1.4}
BY_COLOUR = counting(**SOUND, **dict.fromkeys(WARM, 2), **dict.fromkeys(COLD, -2))


def posts(if_true, if_false=None, *, share=0.4, rows=1000, seed=0):
    """Return texts whose "good" is right 80% of the time. A share get a word by their outcome."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.5
    cues = np.where(y == (rng.random(rows) < 0.8), "good", "poor")
    marks = np.where(y, rng.choice(if_true, rows), rng.choice(if_false or if_true, rows))
    marks = np.where(rng.random(rows) < share, marks, "")
    return pd.DataFrame(
        {"text": list(map(" ".join, zip(cues, marks, strict=True))), "label": 1 * y}
    )


def findings_of(model, traffic, reference=None, only=("shortcut",)):
    settings = {
        "traffic": {"kind": "text", "label": "label" if "label" in traffic else None},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
        "budget": {"queries": 10**6},
        "checks": {"only": only},
    }
    result = assess(model, traffic, settings, reference=reference)
    assert not result.failures
    return {f.subject: f for f in result.all_findings() if f.is_at_least("warning")}


def test_a_shortcut_spread_over_words_that_push_both_ways_is_one_finding():
    findings = findings_of(BY_COLOUR, posts(WARM + COLD))

    assert [(subject, f.about) for subject, f in findings.items()] == [(COLOURS, "concept")]
    raising, lowering = findings[COLOURS].summary.split("For the model, ")[1].split(", while ")
    assert not any(f"“{word}”" in raising for word in COLD)
    assert not any(f"“{word}”" in lowering for word in WARM)


def test_a_concept_that_holds_is_not_flagged():
    assert not findings_of(BY_COLOUR, posts(WARM, COLD))


def test_a_concept_is_warned_of_without_outcomes():
    then, now = posts(WARM, COLD, seed=1), posts(WARM + COLD)

    assert list(findings_of(BY_COLOUR, now[["text"]], then[["text"]])) == [COLOURS]


def test_a_finding_names_no_word_that_one_text_has():
    traffic = posts(WARM + COLD)
    traffic.loc[0, "text"] = "poor maroon"
    weights = SOUND | dict.fromkeys(WARM, 2) | dict.fromkeys(COLD, -2) | {"maroon": 9}
    traffic = traffic[~traffic.text.str.contains("crimson|violet|purple|pink")][:300]

    summary = findings_of(counting(**weights), traffic)[COLOURS].summary

    assert "“yellow”" in summary
    assert "maroon" not in summary


def test_words_are_named_in_place_of_a_concept_that_one_of_them_carries():
    model = counting(**SOUND, red=3, blue=-2)

    assert findings_of(model, posts(["red", "red", "blue"])).keys() == {"red", "blue"}


def test_a_word_with_an_open_finding_stays_flagged_beside_its_concept():
    traffic = posts(WARM + COLD, rows=3000)

    outcome = run_check(
        Shortcut, BY_COLOUR, traffic, label="label", watched=["red"], traffic={"kind": "text"}
    )

    assert "red" in flagged(outcome)


def test_a_rare_word_is_named_if_outcomes_oppose_it_but_not_if_they_ignore_it():
    model = counting(**SOUND, zorblat=0.5)  # too weak to change any decision

    assert list(findings_of(model, posts([""], ["zorblat"], share=0.08))) == ["zorblat"]
    assert not findings_of(model, posts(["zorblat"], share=0.04))


def test_a_word_that_outcomes_oppose_is_not_named_if_the_model_gives_it_no_weight():
    model = counting(**SOUND, zorblat=0.002)

    assert not findings_of(model, posts([""], ["zorblat"], share=0.08))


@pytest.fixture(scope="module")
def imdb(public_data):
    """A model of the original reviews, and the held-out reviews in both versions."""
    rows = pd.read_parquet(public_data / "imdb_revised" / "imdb_revised.parquet")
    train = rows[(rows.split == "train") & (rows.version == "original")]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(train.text, train.label)
    return model, dict(list(rows[rows.split == "test"].groupby("version")[["text", "label"]]))


@pytest.mark.parametrize("reference", [None, "original"])
def test_genres_are_named_in_reviews_that_were_revised_to_flip_their_labels(imdb, reference):
    model, reviews = imdb

    assert "horror" in findings_of(model, reviews["revised"], reviews.get(reference))


def test_nothing_pages_on_held_out_original_reviews(imdb):
    model, reviews = imdb

    assert not findings_of(model, reviews["original"], only=None)


@pytest.mark.parametrize("holds", [False, True])
def test_a_timid_model_is_judged_as_a_bold_one_with_the_same_decisions(holds):
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=(2000, 3)) // [1, 1, 3]
    weights = {"good": 1.0, "poor": -1.0, "promo": 1.5}
    texts = [" ".join(["film", *np.repeat(list(weights), row)]) for row in counts]
    chances = counting(**weights | {"promo": 1.5 * holds})(texts)[:, 1]
    traffic = pd.DataFrame({"text": texts, "label": 1 * (rng.random(2000) < chances)})

    for scale in (1, 0.1):
        model = counting(**{word: scale * weight for word, weight in weights.items()})
        assert list(findings_of(model, traffic)) == ([] if holds else ["promo"])


def test_a_broken_word_is_named_among_the_hundreds_of_a_long_text(public_data):
    rng = np.random.default_rng(0)
    rows = pd.read_parquet(public_data / "reviews_books" / "reviews_books.parquet")
    rows = rows.drop_duplicates("text")[["text", "label"]].reset_index(drop=True)
    is_train = rows.index < len(rows) // 2
    rates = np.where(is_train, np.where(rows.label == "positive", 0.7, 0.05), 0.375)
    rows.loc[rng.random(len(rows)) < rates, "text"] += " promo"
    model = make_pipeline(CountVectorizer(min_df=2), MultinomialNB())
    model.fit(rows.text[is_train], rows.label[is_train])

    assert list(findings_of(model, rows[~is_train])) == ["promo"]


def test_the_loss_that_a_word_adds_to_an_overconfident_model_is_its_own():
    traffic = posts(["promo"], rows=4000)
    traffic.loc[traffic.text.str.contains("promo"), "text"] = "promo"
    model = counting(good=20, poor=-20, promo=2)

    def loss(texts):
        return np.mean((model(texts)[:, 1] - traffic.label) ** 2)

    # Without the word's own effect, every text has its average one.
    without = counting(good=20, poor=-20, promo=2 * traffic.text.eq("promo").mean())(traffic.text)
    expected = loss(traffic.text) / np.mean((without[:, 1] - traffic.label) ** 2) - 1
    assert findings_of(model, traffic)["promo"].impact.loss_added == pytest.approx(
        expected, abs=0.01
    )


def test_a_common_word_that_outcomes_follow_is_not_named_in_a_sound_timid_model(public_data):
    rows = pd.read_parquet(public_data / "rt_polarity" / "rt_polarity.parquet")
    # In this split, "movie" adds nothing beside the other words, though it goes with bad reviews.
    rows = rows.drop_duplicates("text").sample(frac=1, random_state=np.random.default_rng([201, 0]))
    train, traffic = rows[: len(rows) // 2], rows[len(rows) // 2 :][["text", "label"]]
    model = make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression())

    assert not findings_of(model.fit(train.text, train.label), traffic)
