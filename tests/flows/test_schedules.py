"""Scheduled runs and backfills audit each window once, whatever fails on the way."""

import pickle
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from pathlib import Path

import pytest

from tests.support.project import xdl
from tests.support.schedules import march, run_night
from tests.support.services import run_command
from xdl_flows.pipeline import run_to_end
from xdl_flows.scheduling.catch_up import begin_schedule
from xdl_monitor import InputError, Settings, load_settings
from xdl_monitor.audit.request import Request
from xdl_monitor.audit.steps import InProcess
from xdl_monitor.config import channels_of
from xdl_monitor.config.ticks import last_tick, ticks_after
from xdl_monitor.traffic.spec import SourceSpec
from xdl_monitor.traffic.windows import window_ending


@pytest.fixture
def project(project, webhook):
    project.add(f'[alerts]\nurls = ["{webhook.url}"]\n[checks]\nonly = ["shortcut"]')
    project.edit("rows = 20", "rows = 0")
    return project


def audited_days(project):
    return [int(audit["window"]["until"][8:10]) for audit in project.history()][::-1]


def test_late_repeated_and_missed_runs_neither_skip_nor_double_a_window(project, store_url):
    project.add(f'[store]\nurl = "{store_url}"')
    assert not begin_schedule(load_settings(project.file), march(7, 12))

    for day in (9, 8, 9, 12, 11):
        run_night(project, day)

    assert audited_days(project) == [8, 9, 10, 11, 12]
    assert begin_schedule(load_settings(project.file), march(13, 12))


def test_nights_that_fail_alert_once_and_are_made_up(project, webhook):
    project.mend_model()
    run_night(project, 8)
    (project.folder / "model.onnx").unlink()
    for day in (9, 10, 11):
        with pytest.raises(InputError, match="no model"):
            run_night(project, day)
    project.mend_model()

    run_night(project, 12)

    assert audited_days(project) == [8, 9, 10, 11, 12]
    assert webhook.news() == [("failed", None)]
    assert "There is no model at" in webhook.messages()[0]["message"]


def test_a_window_that_always_fails_holds_up_no_other_and_alerts_once(project, webhook):
    project.mend_model()
    settings = load_settings(project.file)

    def audit(until):
        if until == march(8):
            raise InputError("In 9 rows, 'income' is no number.", detail="One is 'Smith'.")
        return run_to_end(settings, Request(until), InProcess(), channels_of(settings)).is_whole

    for day in (8, 9, 10):
        with pytest.raises(InputError):
            run_night(project, day, audit)

    assert (audited_days(project), webhook.news()) == ([9, 10], [("failed", None)])
    assert "Smith" not in str(webhook.posts)


# Runs three nights, each in a process that dies as its audit begins, and prints the exit statuses.
KILLED_NIGHTS = """
import os, sys
from types import SimpleNamespace
from tests.support.schedules import run_night

for day in (8, 9, 10):
    if os.fork() == 0:
        run_night(SimpleNamespace(file=sys.argv[1]), day, lambda until: os._exit(9))
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.slow
def test_audits_that_keep_being_killed_alert_and_those_that_are_stopped_do_not(project, webhook):
    def interrupt(until):
        raise KeyboardInterrupt

    for day in (5, 6, 7):
        with suppress(KeyboardInterrupt):
            run_night(project, day, interrupt)
    assert webhook.news() == []

    root = Path(__file__).parents[2]
    run = run_command([sys.executable, "-c", KILLED_NIGHTS, project.file], cwd=root)

    assert run.stdout.split() == ["9"] * 3, run.stderr
    assert webhook.news() == [("failed", None)]


def test_an_incomplete_window_is_tried_again(project, webhook, monkeypatch):
    project.mend_model()
    with monkeypatch.context() as patch:
        patch.setattr("xdl_monitor.checks.shortcut.check.judge_by_outcomes", None)
        run_night(project, 8)

    run_night(project, 9)

    assert [audit["status"] for audit in project.history()] == [
        "complete",
        "complete",
        "incomplete",
    ]
    assert webhook.news() == [("failed", None)]


def test_a_repeat_ends_a_failure_so_that_the_next_one_alerts(project, webhook):
    project.edit('time = "received_at"', "")
    for day in (8, 9, 10, 11):
        project.mend_model() if day % 2 == 0 else (project.folder / "model.onnx").unlink()
        with suppress(InputError):
            run_night(project, day)

    assert (len(project.history()), webhook.news()) == (1, [("failed", None)] * 2)


def test_a_backfill_stops_at_the_present_and_announces_what_stands(project, webhook):
    xdl("backfill", project.file, "--since", "2026-03-01", "--until", "2026-03-23")
    assert webhook.news() == [("opened", "promo"), ("no_traffic", None)]

    since = datetime.now(UTC) - timedelta(days=8)
    xdl("backfill", project.file, "--since", since.isoformat(), "--until", "2100-01-01")

    assert len(project.history()) == 3 + 1


def test_empty_windows_are_recorded_alert_once_and_resolve_nothing(project, webhook):
    project.edit('label = "outcome"', 'label = "outcome"\nwindow = "3d"')

    for day in (15, 19):
        run_night(project, day)

    assert [audit["status"] for audit in project.history()[:3]] == ["no_traffic"] * 2 + ["complete"]
    assert webhook.news() == [("opened", "promo"), ("no_traffic", None)]
    assert [finding["state"] for finding in project.findings()] == ["open"]
    assert "no traffic" in xdl("history", project.file).out


@pytest.mark.parametrize("cron", ["0 3 * * *", "30 2 * * *", "0 0 * * *"])
@pytest.mark.parametrize("start", [march(26), datetime(2026, 10, 22, tzinfo=UTC)])
def test_daily_windows_meet_exactly_across_a_clock_change(cron, start):
    schedule = {"cron": cron, "timezone": "Europe/Paris"}
    settings = Settings(traffic={"window": "1d"}, schedule=schedule)
    ticks = list(islice(ticks_after(cron, "Europe/Paris", start), 6))

    windows = [window_ending(tick, SourceSpec.of_traffic(settings)) for tick in ticks]

    assert all(before.until == after.since for before, after in pairwise(windows))
    lengths = [window.until - window.since for window in windows]
    assert min(lengths) >= timedelta(hours=23)
    assert set(lengths) != {timedelta(days=1)}
    assert [last_tick(cron, "Europe/Paris", t + timedelta(minutes=45)) for t in ticks] == ticks


@pytest.mark.parametrize("cron", ["nightly", "* * * *", "0 0 3 * * *", "61 * * * *", "0 0 30 2 *"])
def test_a_schedule_that_cannot_fire_is_refused(project, cron):
    project.add(f'[schedule]\ncron = "{cron}"')

    run = project.audit()

    assert (run.status, "schedule.cron" in run.err) == (2, True)


def test_a_backfill_fills_the_gaps_and_alerts_only_on_what_still_stands(project, webhook):
    project.add('[schedule]\ncron = "0 3 * * *"')
    project.audit("--until", "2026-03-12T03:00")

    run = xdl("backfill", project.file, "--since", "2026-03-10")

    assert (run.status, len(run.out.splitlines())) == (0, 5)
    assert audited_days(project) == [10, 11, 12, 13, 14, 15]
    assert "--again" in xdl("backfill", project.file, "--since", "2026-03-10").out
    project.mend_model()
    xdl("backfill", project.file, "--since", "2026-03-10", "--until", "2026-03-11", "--again")
    assert [audit["revision"] for audit in project.history()[-2:]] == [2, 1]
    assert webhook.news() == [("opened", "promo")]


def test_without_a_schedule_a_backfills_windows_follow_one_another(project):
    xdl("backfill", project.file, "--since", "2026-02-22")

    assert audited_days(project) == [1, 8, 15]
    assert project.history()[-1]["status"] == "no_traffic"
    assert xdl("backfill", project.file, "--since", "2127-01-01").status == 2


def test_serve_refuses_to_start_with_a_model_that_is_not_trusted(project):
    project.add_distant_schedule()
    (project.folder / "model.pkl").write_bytes(pickle.dumps("a model"))
    project.edit("model.onnx", "model.pkl")

    run = xdl("serve", project.file)

    assert (run.status, "model.trust_code" in run.err) == (2, True)
