"""The HTML report of one audit, and its headline."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

from tests.support.models import assess_with, logistic
from tests.support.project import AWKWARD
from tests.support.results import changed, found, night, night_of
from xdl_dashboards.finding_evidence import evidence_for
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting, measure_text
from xdl_monitor import load_settings
from xdl_monitor.results import Acceptance, Distribution, RowCounts, TableEvidence
from xdl_monitor.store import open_store

# The smallest chart text in pixels, and whatever is cut off or sticks out of the page.
MEASURE_LAYOUT = """() => {
  const shown = query => [...document.querySelectorAll(query)].filter(e => e.checkVisibility())
  const box = element => element.getBoundingClientRect()
  const size = text => parseFloat(getComputedStyle(text).fontSize)
    * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)
  const isCut = text => box(text).left < box(text.ownerSVGElement).left - 2
    || box(text).right > box(text.ownerSVGElement).right + 2
  const overflows = element => element.scrollWidth > element.clientWidth + 1
  const wraps = cell => {
    const range = document.createRange()
    range.selectNodeContents(cell)
    return range.getClientRects().length > 1
  }
  return {
    split: shown(".bars .number").filter(wraps).map(cell => cell.textContent),
    smallest: Math.min(...shown("svg text").map(size)),
    cut: [...shown("svg text").filter(isCut), ...shown("html, .table, .card").filter(overflows)]
      .map(element => element.textContent.slice(0, 80)),
  }
}"""


@pytest.fixture(scope="module")
def report_file(awkward_result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(as_html(audit_document(awkward_result)), encoding="utf-8")
    return path


def unfold(page):
    page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")


def test_the_report_is_whole_literal_and_offline_in_a_browser(awkward_result, report_file, page):
    page.goto(report_file.as_uri())

    sections = page.locator("section").evaluate_all("sections => sections.map(s => s.id)")
    assert sections[:3] == ["findings", "checks", "accuracy"]
    assert page.locator("h1").inner_text() == "<b>loans</b>"
    for finding in awkward_result.findings:
        card = page.locator(f"#finding-{finding.id}")
        assert finding.title in page.locator("header").inner_text()
        assert all(text in card.inner_text() for text in (finding.body, finding.advice))
        assert measure_text.evidence(finding) not in card.inner_text()
        assert measure_text.evidence(finding) in card.text_content()
    cards = {f.kind: page.locator(f"#finding-{f.id}") for f in awkward_result.findings}
    assert "Really happened" in cards["shortcut"].locator(".wide").first.text_content()
    assert "Low is bad" in cards["shortcut"].text_content()
    assert "<i>m</i>" in cards["disparity"].locator("table").first.inner_text()
    chart = page.locator("#importance .wide svg").text_content()
    assert AWKWARD[0] in chart
    assert AWKWARD[1] in chart
    assert page.locator("#rule-book tbody tr").count() == len(awkward_result.rule_book.rows)
    assert page.locator("#rule-book table").is_hidden()
    assert page.locator("script").count() == 0
    assert (page.errors, page.requests_seen) == ([], [report_file.as_uri()])


@pytest.mark.slow
def test_the_report_reads_on_a_laptop_and_a_phone(report_file, page):
    page.goto(report_file.as_uri())

    links = page.locator("a").evaluate_all("links => links.map(link => link.hash)")
    assert all(page.locator(link).count() == 1 for link in links)
    assert page.locator("nav a").count() == page.locator("section").count()
    unfold(page)
    for width in 1366, 768, 390:
        page.set_viewport_size({"width": width, "height": 800})
        layout = page.evaluate(MEASURE_LAYOUT)
        assert layout["cut"] == layout["split"] == []
        assert 11 <= layout["smallest"] < 15


def test_the_report_says_what_is_new_and_what_was_decided(project):
    old, new, gone = (found("shortcut", name, summary=f"{name} broke.") for name in "abc")
    until = datetime.now(UTC) + timedelta(days=9)
    with open_store(load_settings(project.file)) as store:
        store.add([night_of(7, old, gone)])
        store.findings.accept(old.id, Acceptance(by="Ann", why="Retraining soon.", until=until))
        (result,) = store.add([night_of(14, old, new, passed=[gone])])
        status = ModelStatus.from_store(result.id, store.history()[::-1], store)

    html = as_html(audit_document(result, status))

    opening, rest = (" ".join(Markup(part).striptags().split()) for part in html.split("<nav"))
    assert (
        "critical new b broke. Since 2026-01-08. critical accepted a broke. Since 2026-01-01."
        in opening
    )
    assert "No longer found: misplaced reliance on c." in opening
    assert f"until {until:%Y-%m-%d}. Retraining soon." in rest


def test_a_broken_column_is_shown_as_it_was_and_as_it_is():
    before, now = (
        (Distribution(name="pay", values=(10 * unit, 20 * unit, 40 * unit), counts=(3, 4, 3)),)
        for unit in (12.0, 1.0)
    )
    finding = found("inputs", "pay", measure="changed_units")
    result = night_of(7, finding, distributions=now, distributions_before=before)

    (table,) = evidence_for(finding, result)

    assert [row[1:] for row in table.rows] == [("120", "10"), ("240", "20"), ("480", "40")]


def test_a_finding_gets_only_the_evidence_on_its_own_attribute():
    names = "sex", "age", "sex × age"
    tables = [TableEvidence(title="By sex", subject=name, columns=(), rows=()) for name in names]
    result = night_of(7, *(found("disparity", name) for name in names))
    check = result.checks[0].model_copy(update={"evidence": tables})
    result = changed(result, checks=(check,))

    shown = {finding.subject: evidence_for(finding, result) for finding in result.findings}

    assert shown == {name: [table] for name, table in zip(names, tables, strict=True)}


def test_the_headline_does_not_reassure_when_nothing_was_settled(awkward_result):
    def headline(*statuses):
        checks = [awkward_result.checks[0].model_copy(update={"status": s}) for s in statuses]
        return formatting.headline(
            awkward_result.model_copy(update={"findings": (), "checks": checks})
        )

    assert headline("passed", "skipped") == "No findings"
    assert headline("passed", "inconclusive") == "No findings, but 1 check could not tell"
    assert headline("skipped") == "No check could be made"


def test_the_headline_and_the_scope_count_the_rows_that_were_not_audited():
    rows = RowCounts(in_window=1164, sampled=640, rejected=524, outside_window=2804)
    result = changed(night(7, "passed"), rows=rows)

    assert formatting.headline(result) == "No findings, but 524 rows could not be used"
    assert formatting.scope(result) == (
        "640 of 1,164 rows (524 rejected) from 2026-01-01 to 2026-01-08 UTC, with 2,804 more "
        "outside that window"
    )


def test_copies_of_a_row_are_rejected_but_not_lost():
    data = pd.DataFrame({"id": np.arange(200) // 2, "x": np.arange(200) // 2 / 50 - 1})

    result = assess_with(logistic(x=1), data, features=["x"], traffic={"id": "id"})

    assert (result.rows.rejected, formatting.has_lost_rows(result)) == (100, False)


def test_the_report_does_not_grow_with_the_log():
    def size(rows):
        data = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 20))).add_prefix("x")
        result = assess_with(logistic(x0=2, x1=1), data, anchors={"rows": 20})
        return len(as_html(audit_document(result)))

    assert size(250_000) == pytest.approx(size(2500), rel=0.2)
