"""The dashboards of several models, in a stock Evidently service and a real browser."""

import re

import pytest
import requests
from playwright.sync_api import expect

from tests.golden import audits
from tests.support.boards import TODAY, Model, date
from tests.support.project import AWKWARD, HOSTILE
from tests.support.results import changed, found, night_of
from tests.support.services import stock_evidently
from xdl_evidently import publish
from xdl_evidently.ids import FLEET_ID, project_id
from xdl_flows.scheduling.servers import free_port

pytestmark = pytest.mark.slow

LAPTOP, PHONE, CARD_MARGIN = 1366, 390, 24
MARKS = "svg [class*='Element-root'], svg [class*='Chart-mark'], svg [class*='Chart-element']"
MARKDOWN = "[a](/b) ![c](/d.png) **e** `f` <g> &amp; \\ # h"
PROMO = found("shortcut", "promo", measure="support", summary="Promo broke.", advice=MARKDOWN)
DEBT = found("inputs", "debt", "warning", summary="Debt is in cents.")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A service to which two models have published audits with the same window ends."""
    folder = tmp_path_factory.mktemp("boards")
    with stock_evidently(folder / "service", free_port(0)) as address:
        sound = [night_of(day, passed=[PROMO, DEBT]) for day in (TODAY - 7, TODAY)]
        Model(folder / "first", HOSTILE[0], address).publish(*sound)
        loans = Model(folder / "second", "loans", address)
        loans.publish(night_of(TODAY - 7, DEBT, passed=[PROMO]), night_of(TODAY, PROMO, DEBT))
        loans.accept(DEBT.id, MARKDOWN)
        yield address


def card(page, title):
    return page.locator(".MuiPaper-root", has=page.get_by_text(title, exact=True)).last


def expect_data_in_every_chart(page, address, project):
    panels = requests.get(f"{address}/api/v2/dashboards/{project}").json()["panels"]
    page.goto(f"{address}/projects/{project}")
    charts = [panel["title"] for panel in panels if panel["values"]]
    for title in charts:
        expect(card(page, title).locator(MARKS).first).to_be_attached()
        # Beyond three, Evidently's colours are shades of purple and blue.
        assert 1 <= card(page, title).locator(".MuiChartsLegend-series").count() <= 3
    return charts


def open_last_snapshot(page, address, project):
    snapshots = requests.get(f"{address}/api/projects/{project}/snapshots").json()
    last = max(snapshots, key=lambda snapshot: snapshot["timestamp"])
    page.goto(f"{address}/projects/{project}/reports/{last['id']}")


def expect_in_full(page, text):
    shown = page.get_by_text(text).first
    expect(shown).to_be_visible()
    box = shown.bounding_box()
    assert box["x"] + box["width"] <= page.viewport_size["width"]


@pytest.mark.parametrize("width", [LAPTOP, PHONE])
def test_all_models_leads_to_the_worst_model_and_to_what_is_wrong_with_it(address, page, width):
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(address)
    expect(page.locator("a[href*='/projects/']")).to_have_text(["All models", "loans", HOSTILE[0]])
    expect_data_in_every_chart(page, address, FLEET_ID)
    entries = page.locator("h5", has_text=re.compile("^[✖✔]"))
    expect(entries).to_have_text(["✖ loans: NOT IN ORDER", f"✔ {HOSTILE[0]}: In order"])

    plot = card(page, "Checks of loans").locator("rect[opacity='0']")
    plot.click(position={"x": plot.bounding_box()["width"] * 0.75, "y": 100})
    page.get_by_text("View report", exact=True).click()
    expect_in_full(page, f"loans, {date(TODAY - 7)} to {date(TODAY)}")
    page.get_by_role("link", name="Open this model's dashboard").click()

    expect_in_full(page, f"The next audit is due by {date(TODAY + 7)}")
    expect_in_full(page, f"✖ Critical since {date(TODAY - 7)}: Promo broke.")
    expect_in_full(page, "Very sure: ")
    expect(card(page, "History, accepted: Debt is in cents.")).to_contain_text(MARKDOWN)
    bars = card(page, "Findings open after each audit").locator(".MuiChartsLegend-series")
    magenta = bars.filter(has_text="critical").locator("[fill='#B800D8']")
    expect(magenta).to_be_attached()

    open_last_snapshot(page, address, project_id("loans"))
    expect_in_full(page, "New: misplaced reliance on promo")
    expect_in_full(page, f"What to do. {MARKDOWN}")
    expect_in_full(page, f"Accepted warning since {date(TODAY - 14)}")
    assert page.errors == []


def test_a_snapshot_is_short_and_shows_names_as_they_are(address, page, awkward_result):
    shifted = [
        d.model_copy(update={"counts": d.counts[::-1]}) for d in awkward_result.distributions
    ]
    result = changed(awkward_result, distributions_before=tuple(shifted))
    publish(result, address)
    project = project_id(result.name)

    assert "Favourable decisions by sex" in expect_data_in_every_chart(page, address, project)
    open_last_snapshot(page, address, project)

    expect(page.get_by_text(result.findings[0].title).first).to_be_visible()
    for name in AWKWARD[:2]:
        expect(page.locator(".ytick", has_text=name).first).to_be_visible()
        drift = page.get_by_role("row").filter(has_text="Wasserstein").get_by_text(name, exact=True)
        expect(drift).to_be_visible()
    expect(page.get_by_text("does not apply")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollHeight") < 9000
    assert page.errors == []


def test_each_kind_of_model_gets_the_charts_that_suit_it(address, page, tmp_path):
    page.set_viewport_size({"width": PHONE, "height": 900})
    for audit in (audits.regression, audits.text, audits.image):
        result = changed(audit(tmp_path), name=audit.__name__)
        publish(result, address)

        charts = expect_data_in_every_chart(page, address, project_id(result.name))

        wanted = "Average error" if audit is audits.regression else "Accuracy"
        assert {"Average error", "Accuracy"} & {*charts} == {wanted}
        expect_in_full(page, result.findings[0].advice)
        open_last_snapshot(page, address, project_id(result.name))
        expect_in_full(page, result.findings[0].advice)
        for tabs in page.get_by_role("tablist").all()[1:]:  # the first is Evidently's own
            last = tabs.get_by_role("tab").last.bounding_box()
            assert last["x"] + last["width"] <= PHONE - CARD_MARGIN
        if audit is audits.regression:
            page.get_by_role("row").filter(has_text="shortcut check").get_by_role("button").click()
            expect(page.get_by_role("heading", name="Support")).to_be_visible()
            expect(page.get_by_text("The model expects").first).to_be_visible()
    assert page.errors == []
