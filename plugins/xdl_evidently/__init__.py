"""Shows audits in Evidently: `AuditPreset` in your own report, `publish` in a workspace."""

import lazy_loader

# Imported first, to turn off Evidently's telemetry before Evidently loads.
import xdl_monitor  # noqa: F401

# Evidently takes seconds to import, and only the preset needs it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
