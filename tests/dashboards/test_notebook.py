"""A result as a notebook shows it: in brief, as HTML, as data frames and as a saved report."""

from html import escape

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from tests.support.models import linear_model
from tests.support.project import AWKWARD
from tests.support.results import changed, found, night
from xdl_monitor import AuditResult, InputError, Settings, compare, explain_row

FRAMES = "importance", "findings", "measures", "anchors"
# What a dark notebook theme does to the output that it shows.
HOST = """<style>
html { font-size: 10px } body { background: #111; color: #eee }
.output :is(td, p, h3) { color: #eee } .output tbody tr:nth-child(odd) { background: #222 }
</style>
<div id="own"><h3>Mine</h3><p class="quiet card">Mine</p><svg><path d="M0 0 9 9"/></svg></div>
<div class="output"></div>"""
STYLES = """elements => elements.map(element => {
  const style = getComputedStyle(element);
  return [...style].map(name => name.includes("origin") ? "" : style.getPropertyValue(name));
})"""


def test_the_text_is_short_and_names_the_findings_however_many_there_are(awkward_result):
    findings = tuple(found("leak", f"{number}" + "x" * 500) for number in range(100))
    many = changed(night(7, "passed"), findings=findings, settings=awkward_result.settings)

    assert str(awkward_result) == repr(awkward_result)
    assert awkward_result.findings[0].title[:40] in repr(awkward_result)
    assert "\x1b" not in repr(awkward_result)
    assert "100 findings" in repr(many)
    assert len(repr(many)) < 1000
    assert len(many._repr_html_()) < 50_000


def test_the_frames_hold_the_results_own_figures(awkward_result):
    result = awkward_result
    importance, findings, measures, anchors = map(result.to_frame, FRAMES)

    assert importance.to_dict("records") == [dict(item) for item in result.importance]
    assert list(findings.id) == [finding.id for finding in result.all_findings()]
    accuracy = measures.query("check == 'accuracy'").iloc[0]
    assert (accuracy.lower, accuracy.upper) == result.accuracy[0].interval
    assert list(anchors.row) == [int(anchor.row) for anchor in result.anchors]
    assert anchors.is_in_rule_book.sum() == len(result.rule_book.rows)
    with pytest.raises(
        InputError, match=r"no table 'rules'\. Choose from 'importance', 'findings'"
    ):
        result.to_frame("rules")


@pytest.mark.parametrize("name", FRAMES)
def test_an_empty_frame_has_the_same_columns(awkward_result, name):
    full, empty = (
        awkward_result.to_frame(name),
        changed(night(7, "passed"), checks=()).to_frame(name),
    )

    assert (list(empty), len(empty)) == (list(full), 0)
    assert list(empty.select_dtypes("float")) == list(full.select_dtypes("float"))


def test_a_result_is_saved_in_each_format_also_after_it_was_loaded(tmp_path):
    result = changed(night(7, "critical"), settings=Settings().for_the_record())
    result.save_report(str(tmp_path / "audit.json"))
    loaded = AuditResult.model_validate_json((tmp_path / "audit.json").read_text())

    loaded.save_report(tmp_path / "audit.html")
    loaded.save_report(tmp_path / "audit.PDF")

    advice, pages = result.findings[0].advice, PdfReader(tmp_path / "audit.PDF").pages
    assert loaded.canonical_json() == result.canonical_json()
    assert advice in (tmp_path / "audit.html").read_text()
    assert any(advice in page.extract_text() for page in pages)
    with pytest.raises(InputError, match=r"must end in \.pdf, \.html or \.json"):
        loaded.save_report(tmp_path / "audit.docx")
    assert len(list(tmp_path.iterdir())) == 3


def test_a_comparison_and_a_rows_explanation_are_shown(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["<i>a</i>", "b"])
    rows.assign(y=1 * (rows.iloc[:, 0] > rows.b)).to_parquet(tmp_path / "log.parquet")
    settings = {
        "model": {"path": str(linear_model(tmp_path / "now.onnx", [[0, 2], [0, 0]]))},
        "traffic": {"source": str(tmp_path / "log.parquet"), "features": list(rows), "label": "y"},
        "checks": {"only": ["forbidden"]},
    }

    comparison = compare(settings, linear_model(tmp_path / "new.onnx", [[0, 2], [0, -2]]))
    account = explain_row(settings, "3")

    (auc,) = (gap for gap in comparison.accuracy.metrics if gap.name == "auc")
    assert auc.spelled(auc.current) in comparison._repr_html_()
    assert escape(account.reasons[0]) in account._repr_html_()
    assert "<i>a" not in comparison._repr_html_() + account._repr_html_()
    assert comparison.summary in repr(comparison)
    assert account.reasons[0] in repr(account)


@pytest.mark.slow
def test_the_summary_and_a_dark_notebook_leave_each_other_alone(awkward_result, page):
    page.set_content(HOST)
    own = page.locator("#own, #own *")
    before = own.evaluate_all(STYLES)

    output = page.locator(".output")
    output.evaluate("(cell, html) => cell.innerHTML = html", awkward_result._repr_html_())

    assert own.evaluate_all(STYLES) == before
    assert awkward_result.findings[0].title in output.inner_text()
    assert "reference=" in output.inner_text()
    assert AWKWARD[0] in output.locator("svg").last.text_content()
    assert output.locator("script, b, a").count() == 0
    inks = output.locator("td, p, h3").evaluate_all(
        "all => all.map(e => getComputedStyle(e).color)"
    )
    assert "rgb(238, 238, 238)" not in inks
    papers = output.locator(".xdl-result, tr").evaluate_all(
        "all => all.map(e => getComputedStyle(e).backgroundColor)"
    )
    assert set(papers) == {"rgb(255, 255, 255)", "rgba(0, 0, 0, 0)"}
    assert (page.errors, page.requests_seen) == ([], [])
