import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_media, counting, measure_of
from xdl_monitor import InputError
from xdl_monitor.checks.confounding.contrasts import Contrasts

FILLERS = [f"word{number}" for number in range(30)]
SENTIMENT = {"good": 2, "fine": 1, "poor": -1, "awful": -2}


@pytest.fixture(scope="module")
def reviews():
    """Nine in ten reviews hold their own region's word, and the north's are mostly positive."""
    rng = np.random.default_rng(0)
    is_north = rng.random(800) < 0.5
    is_positive = is_north == (rng.random(800) < 0.7)
    markers = np.where(is_north == (rng.random(800) < 0.9), "aye", "innit")
    tones = [list(SENTIMENT)[2 * (not up) + rng.integers(2)] for up in is_positive]
    texts = [
        " ".join([marker, *rng.choice(FILLERS, 5), tone, f"secret{row}"])
        for row, (marker, tone) in enumerate(zip(markers, tones, strict=True))
    ]
    label = is_positive != (rng.random(800) < 0.05)
    return pd.DataFrame({"text": texts, "label": label, "region": np.where(is_north, "N", "S")})


def audit(model, data, queries=20_000, **options):
    return assess_media(
        "text",
        model,
        data,
        policy={"protected": ["region"]},
        budget={"queries": queries},
        checks={"only": ["confounding"], "confounding": options},
    )


@pytest.fixture(scope="module")
def biased(reviews):
    return audit(counting(**SENTIMENT, aye=2, innit=-2), reviews)


def test_a_model_that_leans_on_a_dialect_is_flagged_with_its_words(biased):
    (finding,) = biased.findings

    assert "make a row more typical of region = N" in finding.summary
    assert {"“aye”", "“innit”"} == set(
        finding.summary.rstrip(".").split("through ")[1].split(" and ")
    )
    assert measure_of(biased.checks[0], "oracle_accuracy", "region").value == pytest.approx(
        0.9, abs=0.03
    )


def test_the_search_keeps_to_its_share_of_the_budget(biased):
    assert biased.cost["confounding"].queries <= 0.225 * 20_000


@pytest.mark.parametrize(("queries", "status"), [(20_000, "passed"), (12_000, "inconclusive")])
def test_a_second_search_takes_only_what_the_first_has_left(reviews, monkeypatch, queries, status):
    monkeypatch.setattr(Contrasts, "worst_opposes_labels", True)

    result = audit(counting(**SENTIMENT), reviews, queries)

    assert result.cost["confounding"].queries <= 0.225 * queries
    assert result.checks[0].status == status
    assert ("second search" in result.checks[0].reason) == (status == "inconclusive")


def test_pairs_mark_the_changed_words_and_only_they_hold_rare_ones(biased):
    (check,) = biased.checks
    (block,) = (block for block in check.evidence if block.holds_traffic)

    for pair in block.pairs:
        real, exemplar = (
            set("".join(part.text for part in passage.stretches).split())
            for passage in pair.passages
        )
        marked = {part.text for side in pair.passages for part in side.stretches if part.weight}
        assert marked == real ^ exemplar != set()
        assert not any(word.startswith("secret") for word in marked)
    assert "secret" not in biased.findings[0].model_dump_json(exclude={"evidence"})
    assert biased.artefacts() == []


def test_a_blind_model_passes_though_the_dialect_goes_with_the_outcome(reviews):
    (check,) = audit(counting(**SENTIMENT), reviews).checks

    assert check.status == "passed"
    assert measure_of(check, "directional", "region").value < 0.1


def test_words_that_say_nothing_about_the_attribute_pass_without_a_query(reviews):
    data = pd.concat([reviews.assign(region=region) for region in "NS"], ignore_index=True)

    result = audit(counting(**SENTIMENT), data)

    assert result.checks[0].status == "passed"
    assert "say almost nothing about it" in result.checks[0].reason
    assert result.cost["confounding"].queries == 0


def test_texts_that_share_no_words_do_not_pass(reviews):
    names = [f"name{row}" for row in range(len(reviews))]

    result = audit(
        counting(**dict(zip(names, [1, -1] * 400, strict=True))), reviews.assign(text=names)
    )

    assert result.checks[0].status == "inconclusive"
    assert "no word that several others share" in result.checks[0].reason


def test_texts_take_no_encoder(reviews):
    with pytest.raises(InputError, match="texts need no encoder"):
        audit(counting(**SENTIMENT), reviews, encoder=__file__, decoder=__file__)
