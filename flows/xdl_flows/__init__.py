"""All that starts work: the `xdl` command, the Prefect flow and the demo."""

# First, so that Prefect's telemetry is off before it is imported.
import xdl_monitor  # noqa: F401
