"""The audit file as typed settings."""

from xdl_monitor.config.loading import load_settings, parse_section, with_secrets
from xdl_monitor.config.settings import (
    AnchorSettings,
    ExplainSettings,
    ModelSettings,
    Section,
    Settings,
    TrafficSettings,
)

__all__ = [
    "AnchorSettings",
    "ExplainSettings",
    "ModelSettings",
    "Section",
    "Settings",
    "TrafficSettings",
    "load_settings",
    "parse_section",
    "with_secrets",
]
