"""Concepts as features of texts, and the picks that cover them."""

from functools import partial

import numpy as np
import pandas as pd

from tests.support.models import assess_media, check_named, counting
from xdl_monitor.config import PolicySettings
from xdl_monitor.modalities.text.concepts import ConceptIndex
from xdl_monitor.modalities.text.picks import pick_texts
from xdl_monitor.modalities.text.sides import Sides
from xdl_monitor.modalities.text.survey import Survey
from xdl_monitor.results.redaction import without_rows

COLOURS, MONTHS = "words like blue, purple and red", "words like february, june and september"
FILLERS = [f"w{number}" for number in range(40)]

audit = partial(assess_media, "text")


def texts_with(*choices, rows=300):
    """Return texts of three fillers, and one word from each list of choices."""
    rng = np.random.default_rng(0)
    columns = [rng.choice(words, rows) for words in (FILLERS, FILLERS, FILLERS, *choices)]
    return list(map(" ".join, zip(*columns, strict=True)))


def test_a_word_counts_towards_its_concept_and_keeps_its_own_sign():
    model = counting(red=2, greens=-1, zorblat=1)

    result = audit(model, ["red greens zorblat"], explain={"rows": 1})

    weights = {w.feature: (w.concept, w.weight > 0) for w in result.explanations[0].weights}
    assert weights == {"red": (COLOURS, True), "greens": (COLOURS, False), "zorblat": (None, True)}


def test_importance_lists_a_concept_unless_it_would_only_repeat_one_word():
    model = counting(red=1, green=-1, yellow=1, june=2)
    texts = texts_with(["red", "green", "yellow"], ["june", "july"])

    result = audit(model, texts, explain={"rows": 20, "samples": 100})

    names = [item.feature for item in without_rows(result).importance]
    assert set(names[:2]) == {COLOURS, "june"}
    assert MONTHS not in names
    assert f"[{COLOURS}]" in repr(result)


def test_a_wildcard_forbids_words_and_never_a_concept():
    result = audit(
        counting(red=2, green=-2),
        texts_with(["red", "green"]),
        policy={"forbidden": ["*red"]},
        checks={"only": ["forbidden"]},
    )

    assert {measure.subject for measure in check_named(result, "forbidden").measures} == {"red"}


def test_a_concept_keeps_to_its_side_of_a_pair():
    pairs = pd.DataFrame({"premise": ["red"], "hypothesis": ["green"]})

    def model(rows):
        return counting(red=1, green=2)([" ".join(pair) for pair in rows])

    result = audit(model, pairs, traffic={"features": list(pairs)}, explain={"rows": 1})

    concepts = [weight.concept for weight in result.explanations[0].weights]
    assert concepts == [f"{COLOURS} in hypothesis", f"{COLOURS} in premise"]


def test_picks_come_from_the_whole_sample_whatever_the_seed():
    effects = {f"k{number}": (-1) ** number * (1 + number / 10) for number in range(12)}
    words = list(effects)
    texts = texts_with(words[:4], words[4:8], [*words[8:], *FILLERS])
    explain = {"rows": 12, "samples": 100, "picks": 6}

    first, second = (audit(counting(**effects), texts, explain=explain, seed=s) for s in (1, 2))

    assert first.sampled_ids[:12] != second.sampled_ids[:12]
    assert first.picks == second.picks
    assert len({explanation.row for explanation in first.explanations}) == 12
    assert set(first.shown_rows) == set(first.picks)
    shown = {weight.feature for pick in first.picked_explanations() for weight in pick.weights}
    assert shown >= set(words)
    for pick in first.picked_explanations():
        assert {weight.feature for weight in pick.weights} <= set(texts[int(pick.row)].split())


def test_picks_come_from_the_whole_window_though_the_seed_draws_the_sample():
    model = counting(**{word: (-1) ** n * (1 + n) / 20 for n, word in enumerate(FILLERS)})
    texts = texts_with(FILLERS)
    sections = {"traffic": {"sample": 100}, "explain": {"rows": 30, "samples": 100, "picks": 6}}

    first, second = (audit(model, texts, seed=seed, **sections) for seed in (1, 2))

    assert len({*first.sampled_ids} & {*second.sampled_ids}) < 50
    assert first.picks == second.picks
    assert set(first.picks) - set(first.sampled_ids)
    assert set(first.shown_rows) == {item.row for item in first.attributions} == set(first.picks)
    assert len({explanation.row for explanation in first.explanations}) == 30
    for pick in first.picked_explanations():
        assert {weight.feature for weight in pick.weights} == set(texts[int(pick.row)].split())


def test_further_texts_are_scored_only_if_they_cost_little_beside_the_explanations():
    sections = {"traffic": {"sample": 100}, "explain": {"rows": 12, "samples": 100, "picks": 6}}

    assert not audit(counting(w1=1), texts_with(), **sections).larger_ids


def survey_of(texts, margin):
    def margins_of(texts):
        return np.array([[margin(text.split())] for text in texts], float)

    index = ConceptIndex(texts, PolicySettings(), (), Sides())
    return Survey(index, margins_of(texts), margins_of, queries=0)


def test_a_text_is_not_picked_for_words_that_do_nothing_in_it():
    texts = [*texts_with(["k1", "k2", "w1", "w2"], rows=100), "k1 k1 k2 k2", "k1 k2 w1 w2"]

    def margin(words):
        return 0 if len(words) == 2 else words.count("k1") - words.count("k2")

    survey = survey_of(texts, margin)

    assert pick_texts(survey, budget=1, words_shown=4, queries=0) == [100]
    assert pick_texts(survey, budget=1, words_shown=4, queries=100) == [101]


def test_the_order_of_the_texts_changes_no_digit_of_the_survey():
    texts = texts_with(FILLERS)

    one, other = (survey_of(own, lambda words: len("".join(words))) for own in (texts, texts[::-1]))

    assert sorted(one.expected_sizes().data) == sorted(other.expected_sizes().data)
