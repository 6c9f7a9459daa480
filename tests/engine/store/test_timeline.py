"""Audits whose windows end in the future, or have no end."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.results import NEW_YEAR, changed, night
from tests.support.stores import sql
from xdl_monitor import Settings
from xdl_monitor.config import Channel
from xdl_monitor.results import Erasure, Window
from xdl_monitor.store import open_store

TEAM = Channel("team", "url:team")
FAR = 36_500
MISTYPED = Window(since=NEW_YEAR, until=NEW_YEAR + timedelta(days=FAR))


@pytest.fixture
def settings(store_url):
    return Settings(name="loans", store={"url": store_url})


@pytest.fixture
def store(settings):
    with open_store(settings) as store:
        yield store


def add(store, *results):
    for result in results:
        store.add([result], [], [TEAM])


def news(store):
    return [alert.event for alert in store.outbox.alerts_for(TEAM)]


@pytest.mark.parametrize(
    "odd",
    [
        night(FAR, "critical"),
        changed(night(0, "critical"), window=MISTYPED),
        night(None, "critical"),
    ],
    ids=["stray row", "long window", "no times"],
)
def test_a_later_audit_of_an_old_log_moves_findings_and_is_the_newest(store, odd):
    first, last = night(7, "critical"), night(14, "passed")

    add(store, first, odd, last)

    assert news(store) == ["opened", "resolved"]
    assert store.history()[0].id == store.earlier(None, "")[-1].id == last.id


def test_a_window_that_has_not_begun_moves_no_finding(store):
    add(store, night(7, "critical"), night(FAR, "passed"))

    assert (news(store), store.findings.get("f1").state) == (["opened"], "open")


def test_a_window_that_has_begun_moves_findings_and_a_backfill_does_not_undo_that(store):
    add(store, night(14, "passed"), changed(night(0, "critical"), window=MISTYPED))
    add(store, night(7, "passed"))

    assert news(store) == ["opened"]


def test_a_log_that_is_all_in_the_future_is_still_followed(store):
    add(store, night(FAR, "critical"), night(FAR + 7, "passed"), night(FAR - 7, "critical"))

    assert news(store) == ["opened", "resolved"]


def test_what_a_future_window_once_opened_is_still_confirmed_and_announced(store, settings):
    add(store, night(FAR, "warning"))
    # The first release dated the finding at the window's end.
    year = datetime.now(UTC).year
    sql(settings, f"""UPDATE standings SET standing = replace(standing, '"{year}-', '"2126-')""")

    add(store, night(7, "warning"), night(14, "warning"))

    assert news(store) == ["opened"]
    assert store.findings.get("f1").since == NEW_YEAR + timedelta(days=7)


def test_a_future_window_does_not_put_off_the_alert_for_an_inconclusive_check(store):
    add(store, *(night(day, "inconclusive") for day in (FAR, 7, 14)))

    assert news(store) == ["inconclusive"]


def test_a_future_window_is_erased_with_the_audits_of_its_day(store):
    add(store, stray := night(FAR, "passed"))
    now = datetime.now(UTC)

    assert store.erasures.erase(Erasure(at=now, by="privacy", why=None, until=now)) == [stray.id]


def test_a_future_window_does_not_hide_those_that_a_schedule_missed(store):
    store.schedule.add_windows([NEW_YEAR, MISTYPED.until])

    assert store.schedule.latest(NEW_YEAR + timedelta(days=3)) == NEW_YEAR
