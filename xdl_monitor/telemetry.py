"""Keeps the libraries that we use from reporting home."""

import os

_SWITCHES = {
    "DO_NOT_TRACK": "1",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def opt_out() -> None:
    """Turn off each library's telemetry, unless the user has set its switch."""
    for name, value in _SWITCHES.items():
        os.environ.setdefault(name, value)
