"""How notes, effects, related features and harm are shown."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.alerts import alert_about
from tests.support.project import xdl
from tests.support.results import changed, found, night, night_of
from xdl_alerts.wording import lines
from xdl_dashboards.report.build import compile_report
from xdl_dashboards.report.compliance.outline import report_document
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import consequences, formatting, measure_text
from xdl_flows import pipeline
from xdl_flows.terminal.verdict import Tracking, show_verdict
from xdl_monitor.config import Channel, load_settings
from xdl_monitor.results import Acceptance, Impact, Importance
from xdl_monitor.store import open_store

TEAM = Channel("team", "url:team")
COLUMN = found("inputs", "income", decisions=0.2, loss=1.5, related=("[red]<b>\x1b",))
DROP = found("performance", "model", loss=0.5, summary="The <i>loss</i> has risen.")
REACH = (
    "It also concerns [red]<b>\\x1b. The figure to go by: with this fault, the prediction error is "
    "50% higher than it was. It changed 20% of answers. It also explains worse predictions."
)


@pytest.fixture
def store(project):
    settings = load_settings(project.file)
    with open_store(settings) as store:
        store.report = lambda: compile_report(settings, store)
        yield store


def unwrapped(text):
    return " ".join(text.split())


def test_every_view_shows_how_far_a_finding_reaches_as_plain_text(project, store, capsys):
    (result,) = store.add([night_of(0, COLUMN, DROP)], [], [TEAM])
    (alert,) = store.outbox.alerts_for(TEAM)
    show_verdict(result)

    body = "\n".join(line.text for line in lines(alert, None))
    for text in capsys.readouterr().out, body, xdl("findings", project.file).out:
        assert REACH in unwrapped(text)
    assert DROP.summary in xdl("findings", project.file, COLUMN.id).out
    for document in audit_document(result), report_document(store.report()):
        html = as_html(document)
        assert "The &lt;i&gt;loss&lt;/i&gt; has risen." in html
        assert "It also concerns [red]&lt;b&gt;\\x1b. The figure to go by" in html


def test_a_word_is_named_as_one():
    word = found("shortcut", "and", about="word")

    assert consequences.label(word) == "misplaced reliance on the word “and”"


def test_a_harm_that_the_summary_gives_is_not_repeated():
    finding = found("shortcut", "a", decisions=0.2, loss=0.3, summary="It sways 20%, not 130%.")

    assert (
        consequences.described(finding) == f"{finding.summary} It adds 30% to the prediction error."
    )


@pytest.mark.parametrize(("high", "is_told"), [(0.01, False), (-0.01, True)])
def test_a_broken_column_gives_its_reach_and_retraining_only_if_that_helps(high, is_told):
    gain = {"loss_change": -0.05, "loss_change_interval": (-0.1, high)}
    impact = Impact(decisions=0.04, decisions_in_window=80, **gain)

    told = consequences.at_a_glance(found("inputs", "a").model_copy(update={"impact": impact}))

    assert told.startswith("It changed about 80 of the audited window's 2,000 answers.")
    assert ("Retraining" in told) == is_told


def test_a_long_list_of_features_is_cut_short():
    outage = found("inputs", "a", related=tuple("bcdefghij"))

    assert consequences.in_brief(outage) == "It also concerns b, c, d, e and 5 others."


def test_a_finding_that_became_an_effect_is_not_counted_twice(project, store):
    store.add([night_of(0, DROP)])
    store.add([night_of(1, COLUMN, DROP)])

    assert [finding["id"] for finding in project.findings()] == [COLUMN.id]
    assert [finding["cause"] for finding in project.findings("--all")] == [None, COLUMN.id]
    assert store.report().verdict.reasons[0] == "Open: 1 critical finding."


def test_an_acceptance_does_not_put_a_later_effect_in_order(store):
    store.add([night_of(0, COLUMN)])
    until = datetime.now(UTC) + timedelta(days=1)
    store.findings.accept(COLUMN.id, Acceptance(by="risk", why="Known.", until=until))
    store.add([night_of(60, COLUMN, DROP)])

    assert [finding.id for finding in store.report().findings if finding.is_open] == [DROP.id]


def test_a_note_does_not_say_that_anything_is_wrong(store):
    (result,) = store.add([night(7, "info")])
    stored = ModelStatus.from_store(result.id, store.history(), store)

    assert formatting.headline(result) == "No findings. 1 note"
    assert audit_document(result).opening[0].tone == "passed"
    assert stored.verdict == "In order"
    assert "No finding is open." in stored.reasons


def test_an_open_question_does_not_leave_a_model_unassessed(store):
    result = night(7, "passed")
    unsure = [
        result.checks[0].model_copy(update={"name": name, "status": "inconclusive"})
        for name in ("leak", "faithfulness")
    ]
    question = found("leak", "promo", "info")
    store.add([changed(result, checks=(*result.checks, *unsure), findings=(question,))])

    verdict = store.report().verdict
    assert verdict.status == "reservations"
    assert verdict.reasons[:2] == (
        "A question of the leak check has no answer yet.",
        "Too little evidence to rule out unreliable explanations.",
    )


def test_a_note_is_told_in_full_once(project, monkeypatch):
    def audit(day):
        def record(settings, *_):
            with open_store(settings) as store:
                return store.add([night(day, "info")])

        monkeypatch.setattr(pipeline, "audit_window", record)
        return project.audit("--fail-on", "warning", "--require", "shortcut")

    first, second = audit(7), audit(8)

    assert (first.status, second.status) == (0, 0)
    assert "note Outcomes ignore promo. Retrain." in unwrapped(first.out)
    assert "note Noted before: misplaced reliance on promo." in unwrapped(second.out)
    assert "Outcomes ignore" not in second.out


def test_a_verdict_marks_what_is_new_worse_over_or_back(store, capsys):
    def shown(day, outcome):
        (result,) = store.add([night(day, outcome)])
        tracked = {finding.id: finding for finding in store.findings.all()}
        show_verdict(result, Tracking("my model.toml", tracked, [result.id]))
        return unwrapped(capsys.readouterr().out)

    assert "warning NEW: Outcomes ignore promo." in shown(0, "warning")
    assert "warning Since 2025-12-25: Outcomes ignore promo." in shown(1, "warning")
    assert shown(2, "critical").startswith("loans: 1 critical finding (1 worse)")
    assert "resolved misplaced reliance on promo" in shown(3, "passed")
    assert "resolved" not in shown(4, "passed")
    assert "BACK: Outcomes ignore promo." in (last := shown(5, "warning"))
    assert "xdl findings 'my model.toml' f1" in last


@pytest.mark.parametrize(
    ("interval", "opening"),
    [((0.45, 0.55), "Very sure"), ((0.2, 0.8), "Fairly sure"), ((0, 1), "Not sure")],
)
def test_certainty_follows_the_distance_past_the_threshold(interval, opening):
    alert = alert_about("promo", estimate=0.5, interval=interval, threshold=0.1)

    assert consequences.certainty(alert.finding).startswith(opening)


def test_the_list_of_findings_says_what_each_open_one_is(project, store):
    question = found("leak", "age", "info", summary="Is age known in time? age predicts it.")
    store.add([night_of(0, DROP)])
    store.add([night_of(1, question, passed=[DROP])])

    listed = unwrapped(xdl("findings", project.file, "--all").out)

    assert "note Is age known in time?" in listed
    assert "predicts" not in listed
    assert "resolved The <i>loss</i> has risen. Seen from 2025-12-25 to 2026-01-01." in listed


def test_a_broken_columns_figure_is_named_as_the_share_that_it_is():
    finding = found("inputs", "income", decisions=0.5, measure="changed_units")

    assert measure_text.evidence(finding).startswith("50% of answers changed (likely")


def test_names_with_an_and_of_their_own_are_kept_apart():
    findings = [found("shortcut", "salt and pepper"), found("shortcut", "age")]

    assert "salt and pepper; and " in consequences.labels(findings)


def test_the_terminal_quotes_words_and_spells_out_a_fall_in_texts(capsys):
    result = night_of(0, COLUMN, DROP)
    importance = tuple(Importance(feature=word, importance=1) for word in ("bad", "and"))
    settings = result.settings | {"traffic": {"kind": "text"}}

    show_verdict(result.model_copy(update={"importance": importance, "settings": settings}))

    text = unwrapped(capsys.readouterr().out)
    assert "“bad” most, then “and”." in text
    assert DROP.summary in text
