"""Shows audits in Evidently: `AuditPreset` for a report of your own, `publish` for a workspace."""

# First, so that Evidently's telemetry is off before it is imported.
import xdl_monitor  # noqa: F401
from xdl_evidently.preset import AuditPreset
from xdl_evidently.publisher import publish

__all__ = ["AuditPreset", "publish"]
