"""Runs a project's schedule in this process, without Prefect and without waiting for it."""

from datetime import UTC, datetime

from xdl_flows.pipeline import run_to_end
from xdl_flows.scheduling.catch_up import catch_up
from xdl_monitor import load_settings
from xdl_monitor.audit.request import Request
from xdl_monitor.audit.steps import InProcess
from xdl_monitor.config import channels_of


def march(day, hour=3):
    return datetime(2026, 3, day, hour, tzinfo=UTC)


def run_night(project, day, audit=None):
    """Do what the run of that night in March does. `audit` stands in for each window's audit."""
    settings = load_settings(project.file)
    channels = channels_of(settings)

    def audit_window(until):
        return run_to_end(
            settings, Request(until, is_unattended=True), InProcess(), channels
        ).is_whole

    catch_up(settings, march(day), audit or audit_window, channels, [march(day)])
