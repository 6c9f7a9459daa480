"""Starts the demo: its folder, its Prefect server, and then its story."""

from importlib.resources import files
from pathlib import Path

from xdl_flows.prefect_api import prefect_is_configured, temporary_api
from xdl_flows.terminal import console
from xdl_monitor.errors import InputError
from xdl_monitor.locations import write_atomically


def run_demo(folder: Path) -> None:
    audit_file = _prepare(folder)
    console.say("Four weeks of a simulated lender. No real data is used.", "bold")
    if not prefect_is_configured():
        temporary_api()  # it starts while the engine is imported and the first model is trained
    from xdl_flows.demo.story import tell_story

    tell_story(audit_file)


def _prepare(folder: Path) -> Path:
    """Write the audit file. The folder must be empty, or hold an earlier demo to resume."""
    audit_file, text = folder / "audit.toml", files(__package__).joinpath("audit.toml").read_text()
    try:
        is_earlier_demo = audit_file.is_file() and audit_file.read_bytes() == text.encode()
        if folder.exists() and any(folder.iterdir()) and not is_earlier_demo:
            raise InputError(f"{folder} is not empty. Choose another folder with --out.")
        folder.mkdir(parents=True, exist_ok=True)
        if not is_earlier_demo:
            write_atomically(audit_file, text, is_private=False)
    except OSError as error:
        raise InputError(f"Cannot build the demo in {folder}: {error.strerror}.") from None
    return audit_file
